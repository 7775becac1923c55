"""What became of a slot, and of the upstreams on the way to the cause."""

from pycron_cli.model.text import one_line, printable
from pycron_cli.web.api import explanations
from pycron_cli.web.views.rows import record_row
from pycron_cli.web.visit import Visit


def view(visit: Visit) -> object:
    return [
        {
            "job": subject.name,
            "slot": found.slot,
            "fate": found.fate,
            "preface": list(map(one_line, found.preface)),
            "records": list(map(record_row, found.records)),
            "remarks": list(map(one_line, found.remarks)),
            "output": printable(found.output),
        }
        for subject, found in explanations(visit)
    ]
