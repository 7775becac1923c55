import os

import pytest

from pycron_cli.model.diagnostics import JobfileError, file_error
from pycron_cli.runtime.reload.compiled import (
    CompiledJobfile,
    UnreadableError,
    write_compiled,
    write_errors,
)
from pycron_cli.schedule.limits import NO_LIMITS
from pycron_cli.system.files import scratch_file
from tests.support.jobfiles import reading

EVERY_KIND = """
    [notifiers.n]
    mail = "root"
    [jobs]
    a = { command = "a", schedule = ["0 9 LW * *", "0 0 0 * * 5#3 2199"], timezone = "Asia/Tokyo" }
    b = { command = ["b", "c"], every = "1.5s", not_after = 2030-01-01, except_dates = 2028-01-01 }
    c = { command = "c", at = [2027-03-28T02:30:00, 2028-01-01T00:00:00Z], env.A = "é" }
    d = { command = "d", fixed_delay = "5h", notify = "n" }
    e = { command = "e", after_success = ["a", "b"] }
    f = { command = "f", schedule = "@reboot" }
"""


def compiled(text, change=lambda data: data):
    found, descriptor = reading(text), scratch_file()
    write_compiled(descriptor, found.sound(), found.texts)
    data = change(os.pread(descriptor, 1 << 20, 0))
    os.ftruncate(descriptor, 0)
    os.pwrite(descriptor, data, 0)
    return CompiledJobfile(descriptor)


def test_jobs_cross_processes_whole():
    text = EVERY_KIND + "".join(f'    j{n}.command = "{n}"\n' for n in range(450))
    jobs = [job for batch in compiled(text).batches() for job in batch]
    originals = reading(text).sound().jobs
    assert tuple(jobs) == originals and jobs[0].limits is jobs[0].trigger.limits is NO_LIMITS
    assert [job.schedule_key for job in jobs] == [job.schedule_key for job in originals]


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data[:-1],
        lambda data: b"",
        lambda data: data.replace(b'"format":1', b'"format":2'),
        lambda data: data.replace(b'"notify":', b'"new_key":1,"notify":'),
    ],
)
def test_what_is_cut_short_or_of_a_later_version_is_refused(change):
    with pytest.raises(UnreadableError):
        list(compiled(EVERY_KIND, change).batches())


def test_errors_cross_processes():
    write_errors(descriptor := scratch_file(), error := file_error("/a.toml", "is empty"))
    with pytest.raises(JobfileError) as raised:
        CompiledJobfile(descriptor)
    assert raised.value.diagnostics == error.diagnostics
