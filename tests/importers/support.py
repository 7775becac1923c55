from textwrap import dedent

from pycron_cli.importers.export import as_jobfile
from pycron_cli.importers.merging import Merger
from pycron_cli.importers.root import Root
from pycron_cli.importers.survey import Survey
from pycron_cli.model.diagnostics import JobfileError


def write_tree(folder, files):
    """A text that starts with `->` makes a link, and one with `#!` a program."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text.startswith("->"):
            path.symlink_to(text[2:])
        else:
            path.write_text(dedent(text).lstrip("\n"))
            path.chmod(0o755 if text.startswith("#!") else 0o644)


def _text_of(survey):
    survey.finish()
    if survey.errors:
        raise JobfileError(survey.errors)
    merger = Merger(survey.conversions)
    return as_jobfile(merger.drafts, merger.sections)


def imported_text(crontab, system=False, dialect=None):
    survey = Survey(Root(), system, dialect)
    survey.add_crontab("/jobs/crontab", text=crontab)
    return _text_of(survey)


def imported_paths(*paths, system=False, dialect=None):
    survey = Survey(Root(), system, dialect)
    for path in paths:
        survey.add_path(str(path))
    return _text_of(survey)
