from msgspec.structs import replace

from pycron_cli.model.records import Finish

_TIME = "2027-01-04T12:00:00+00:00"


def finish(job, run, **fields):
    record = Finish(
        1,
        _TIME,
        job,
        run,
        1,
        "schedule",
        _TIME,
        "node",
        _TIME,
        0.001,
        1.0,
        "success",
        0,
        None,
        0.0,
        0,
        False,
        False,
    )
    return replace(record, **fields)
