"""The join rule: whether a follower's upstreams let it run for a slot, and with which values."""

from collections.abc import Mapping
from typing import NamedTuple

from pycron_cli.engine.context import Subject
from pycron_cli.engine.endings import size_of
from pycron_cli.model.job import Variables
from pycron_cli.model.state import Pending
from pycron_cli.model.triggers import After
from pycron_cli.model.workflow import awaited, covers, has_yet_to_end, is_slot, slot_for, unread

_MOST_INPUT_BYTES = 256_000


class Verdict(NamedTuple):
    """Unless it names a job, the follower runs on these slots of its upstreams."""

    slots: Mapping[str, float]
    awaits: str | None = None
    blames: str | None = None


class InputError(Exception):
    """A run cannot be given what its upstreams passed on. The text says why."""


def join(follower: Subject, pending: Pending) -> Verdict:
    """It changes no state, but has the follower woken by the job that it waits for."""
    after, context = follower.job.trigger, follower.context
    if not isinstance(after, After):
        return Verdict({})
    upstreams = list(filter(None, map(context.jobs.get, after.jobs)))
    if after.kind != "after_failure" and (name := _first_busy(follower, after, upstreams, pending)):
        return Verdict({}, awaits=name)
    own_slots = {each.job.name: _slot_of(each, after, pending) for each in upstreams}
    if after.kind == "after_failure":
        return Verdict({name: slot for name, slot in own_slots.items() if slot is not None})
    slots, lacking = {}, []
    for upstream in upstreams:
        name = upstream.job.name
        if (slot := _counted_slot(follower, after, upstream, own_slots[name], pending)) is None:
            lacking.append(upstream.job)
        else:
            slots[name] = slot
    # A slot waits for the next success of an upstream that has no schedule.
    blamed = [job.name for job in lacking if job.rhythm or not pending.on_slot]
    if blamed:
        return Verdict(slots, blames=min(blamed, key=lambda name: name not in pending.heard))
    return Verdict(slots, awaits=lacking[0].name if lacking else None)


def _slot_of(upstream: Subject, after: After, pending: Pending) -> float | None:
    is_the_source = upstream.job.name == after.leader and after.leader in pending.heard
    return (
        pending.slot
        if is_the_source or not pending.on_slot
        else slot_for(upstream.job, pending.slot)
    )


def _first_busy(
    follower: Subject, after: After, upstreams: list[Subject], pending: Pending
) -> str | None:
    """It goes on from the one last awaited, so that a wide join looks at each only twice."""
    context, marks = follower.context, dict(follower.state.marks_seen)
    start = after.jobs.index(pending.awaits) if pending.awaits in after.jobs else 0
    for upstream in upstreams[start:] + upstreams[:start]:
        job = upstream.job
        is_unsettled = context.is_unsure(job.name) or unread(marks, job, upstream.state)
        if busy := job.name if is_unsettled else _busy_with(follower, after, upstream, pending):
            context.wait_for(busy, follower.job.name)
            return job.name
    return None


def _busy_with(follower: Subject, after: After, upstream: Subject, pending: Pending) -> str | None:
    """The job that must end first. Only a repeat has to look past an upstream that has ended."""
    context, job, state = follower.context, upstream.job, upstream.state
    if (slot := _slot_of(upstream, after, pending)) is None:
        return None
    has_ended = job.name in pending.heard or covers(state.succeeded, slot)
    is_alone = len(follower.job.upstreams) == 1 and not pending.is_asked_for
    if has_ended and (is_alone or not pending.repeats) and not has_yet_to_end(job, state, slot):
        return None
    return awaited(context.find, job.name, slot, context.is_unsure)


def _counted_slot(
    follower: Subject, after: After, upstream: Subject, slot: float | None, pending: Pending
) -> float | None:
    """The upstream's slot on which the follower may run, or None if it has not earned that."""
    name, state = upstream.job.name, upstream.state
    if status := pending.heard.get(name):
        is_enough = status == "success" or (after.kind == "after_done" and status != "unstarted")
        return slot if is_enough else None
    if pending.on_slot and upstream.job.rhythm:
        if slot is None or after.kind == "after_done" or covers(state.succeeded, slot):
            return slot
        return slot if pending.is_asked_for and slot <= state.untracked_until else None
    token = next((each for each in follower.state.tokens if each.upstream == name), None)
    if pending.repeats and not (token and pending.on_slot):  # its first run has used the token up
        earlier = [each for each, _ in state.values if each <= pending.slot or pending.on_slot]
        return max(
            earlier, default=state.last_slot or (slot if after.kind == "after_done" else None)
        )
    return token.slot if token else None


def inputs_from(follower: Subject, slots: Mapping[str, float]) -> Variables:
    """Where two upstreams give one name, the later in the list wins."""
    inputs: dict[str, str] = {}
    for name, slot in slots.items():
        job, state = follower.context.jobs[name].job, follower.context.jobs[name].state
        values = dict(state.values).get(slot)
        had_some = covers(state.succeeded, slot) or not is_slot(job.rhythm, slot)
        if values is None and had_some and state.values_lost and covers([state.values_lost], slot):
            raise InputError(f"the values of {name} for this slot are no longer kept; rerun it")
        inputs.update(values or ())
    if size_of(tuple(inputs.items())) > _MOST_INPUT_BYTES:
        raise InputError(
            f"its upstreams' values are past the limit of {_MOST_INPUT_BYTES // 1000} KB"
        )
    return tuple(inputs.items())
