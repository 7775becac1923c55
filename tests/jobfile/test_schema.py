import json
import re

import jsonschema
import pytest
import tomli

from pycron_cli.docgen.schema import jobfile_schema
from pycron_cli.jobfile import keys
from pycron_cli.jobfile.edits import STARTER
from tests.support.jobfiles import reading
from tests.support.needs import ROOT

SCHEMA = json.loads(jobfile_schema())
VALUES = ["1h", "none", "skip", "10MB", 5, 2_000_000, True, ["a"], [1], {"A": "b"}]


def errors(text):
    """As to an editor, dates are text."""
    tables = json.loads(json.dumps(tomli.loads(text), default=str))
    return list(jsonschema.Draft7Validator(SCHEMA).iter_errors(tables))


def test_the_examples_and_the_docs_fit_it():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    texts = [STARTER, *(path.read_text() for path in ROOT.glob("examples/**/jobs.toml"))]
    for page in ROOT.glob("docs/*.md"):
        blocks = re.findall(r"```toml\n(.*?)```", page.read_text(), re.DOTALL)
        texts += [block for block in blocks if not reading(block).diagnostics]
    assert len(texts) > 4
    assert [error.message for text in texts for error in errors(text)] == []


@pytest.mark.parametrize(
    "keys",
    [
        'retries = "many"',
        'overlap = "no"',
        "timout = 1",
        'every = "1h"\ncalendar = "daily"',
        "nice = 20",
        "env = 1",
    ],
)
def test_mistakes_do_not(keys):
    assert errors(f'[jobs.a]\ncommand = "x"\n{keys}')


def test_every_key_takes_in_the_schema_what_its_reader_takes():
    sections, taken = SCHEMA["properties"], 0
    for table, schema in (
        (keys.JOB, sections["jobs"]["additionalProperties"]),
        (keys.NOTIFIER, sections["notifiers"]["additionalProperties"]),
        (keys.SETTINGS, sections["settings"]),
        (keys.CLUSTER, sections["cluster"]),
    ):
        for name, key in table.items():
            for value in VALUES:
                try:
                    key.read(value)
                except ValueError:
                    continue
                taken += 1
                jsonschema.Draft7Validator(schema["properties"][name]).validate(value)
    assert taken > 100
