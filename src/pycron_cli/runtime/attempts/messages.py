"""A job and its run in a keeper's terms, and back."""

import msgspec
from msgspec.structs import replace

from pycron_cli.model.job import Job
from pycron_cli.model.state import Attempt, Run
from pycron_cli.processes.protocol import Child, Command, Kept, Terms

_encode = msgspec.json.Encoder().encode


def command_of(job: Job, run: Run, enters_late: bool = False) -> Command:
    slot = job.slot_text(run.scheduled)
    own = (
        *((f"PYCRON_OUTPUT_{name}", value) for name, value in run.inputs),
        ("PYCRON_JOB", job.name),
        ("PYCRON_RUN", run.id),
        ("PYCRON_SCHEDULED", slot),
        ("PYCRON_DATE", slot[:10]),
        ("PYCRON_ATTEMPT", str(run.attempt)),
        ("PYCRON_LAST_SUCCESS", ""),  # it is known only when the gate opens
        ("PYCRON_OUTPUT", "/dev/null"),
    )
    return Command(
        job.command, job.cwd, (*job.env, *run.env, *own), job.shell, job.env_file,
        job.inherit_env, job.stdin, job.user, job.nice, job.has_followers, job.secrets,
        job.io_priority, enters_late,
    )  # fmt: skip


def last_success_of(job: Job, run: Run) -> str:
    return "" if run.last_success is None else job.slot_text(run.last_success)


def secret_files_of(job: Job) -> tuple[str, ...]:
    return tuple(path for _, path in job.secrets)


def without_secrets(run: Run) -> Run:
    return replace(run, env=(), inputs=(), failure=None)


def terms_of(job: Job, run: Run) -> Terms:
    label = _encode(without_secrets(run))
    return Terms(
        job.name,
        run.id,
        run.attempt,
        job.timeout,
        job.kill_after,
        job.max_output,
        label,
        job.is_fenced,
        job.max_memory,
        secret_files_of(job),
    )


def attempt_of(kept: Kept, keeper: str) -> Attempt:
    terms, child = kept.terms, kept.child
    return Attempt(
        terms.job, msgspec.json.decode(terms.label, type=Run), child.pid, child.born, child.boot,
        child.pipe, kept.started, kept.started_monotonic, terms.timeout, terms.kill_after,
        terms.max_output, terms.fenced, keeper, values_file=child.values_file,
        max_memory=terms.max_memory, secret_files=terms.secret_files,
    )  # fmt: skip


def kept_of(attempt: Attempt) -> Kept:
    run = attempt.run
    terms = Terms(
        attempt.job, run.id, run.attempt, attempt.timeout, attempt.kill_after, attempt.max_output,
        _encode(without_secrets(run)), attempt.fenced, attempt.max_memory,
        attempt.secret_files,
    )  # fmt: skip
    child = Child(attempt.pid, attempt.born, attempt.boot, attempt.pipe, attempt.values_file)
    return Kept(terms, child, attempt.started, attempt.started_monotonic)
