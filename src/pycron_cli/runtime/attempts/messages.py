"""A job and its run in a keeper's terms, and back."""

import msgspec
from msgspec.structs import replace

from pycron_cli.model.job import Job
from pycron_cli.model.state import Attempt, Run
from pycron_cli.processes.protocol import Child, Command, Kept, Terms

_encode = msgspec.json.Encoder().encode


def command_of(job: Job, run: Run) -> Command:
    own = (
        ("PYCRON_JOB", job.name),
        ("PYCRON_RUN", run.id),
        ("PYCRON_SCHEDULED", job.slot_text(run.scheduled)),
        ("PYCRON_ATTEMPT", str(run.attempt)),
    )
    return Command(
        job.command, job.cwd, (*job.env, *run.env, *own), job.shell, job.env_file,
        job.inherit_env, job.stdin, job.user, job.nice,
    )  # fmt: skip


def without_secrets(run: Run) -> Run:
    return replace(run, env=(), failure=None)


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
    )


def attempt_of(kept: Kept, keeper: str) -> Attempt:
    terms, child = kept.terms, kept.child
    return Attempt(
        terms.job, msgspec.json.decode(terms.label, type=Run), child.pid, child.born, child.boot,
        child.pipe, kept.started, kept.started_monotonic, terms.timeout, terms.kill_after,
        terms.max_output, terms.fenced, keeper,
    )  # fmt: skip


def kept_of(attempt: Attempt) -> Kept:
    run = attempt.run
    terms = Terms(
        attempt.job, run.id, run.attempt, attempt.timeout, attempt.kill_after, attempt.max_output,
        _encode(without_secrets(run)), attempt.fenced,
    )  # fmt: skip
    child = Child(attempt.pid, attempt.born, attempt.boot, attempt.pipe)
    return Kept(terms, child, attempt.started, attempt.started_monotonic)
