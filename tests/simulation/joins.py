"""Holds a workflow's history against the join rule, worked out afresh from the periods."""

from collections import Counter, defaultdict

from pycron_cli.model.records import Finish, Notice, Skip, instant_of


def period_of(graph, name):
    kind, what = graph[name]
    if kind == "every":
        return what
    regular = [each for each in what if not is_sporadic(graph, each)]
    return max(period_of(graph, each) for each in regular or what)


def is_sporadic(graph, name):
    kind, what = graph[name]
    return kind == "after_failure" or (kind != "every" and all(is_sporadic(graph, e) for e in what))


def bad_joins(history):
    graph = history.graph
    if not graph:
        return
    fates = defaultdict(list)  # by job and slot
    for record in history.records:
        if not isinstance(record, Notice):
            first, period = instant_of(record.scheduled), period_of(graph, record.job)
            for step in range(record.count if isinstance(record, Skip) else 1):
                fates[record.job, first + step * period].append(record)
    yield from _wrong_slots(history, fates)
    yield from _repeats(history)
    for name, (kind, upstreams) in graph.items():
        if kind == "after_failure":
            yield from _unhandled(history, name, upstreams, fates)
        elif kind != "every" and not is_sporadic(graph, name):
            yield from _unaccounted(history, name, upstreams, fates)


def _has(records, outcomes, by=float("inf")):
    return any(
        isinstance(each, Finish) and each.outcome in outcomes and not each.will_retry
        and instant_of(each.ts) <= by + 1e-5
        for each in records
    )  # fmt: skip


def _wrong_slots(history, fates):
    graph = history.graph
    for each in history.executions:
        kind, upstreams = graph[each.job.name]
        slot = each.run.scheduled
        if kind == "after_success" and each.run.on_slot and each.run.trigger != "manual":
            for upstream in upstreams:
                theirs = slot - slot % period_of(graph, upstream)
                if not _has(fates[upstream, theirs], ["success"], each.at):
                    yield f"{each.job.name} joined {slot}, for which {upstream} had not succeeded"
            # A name that comes by two ways is the later upstream's.
            if each.env.get(f"PYCRON_OUTPUT_{upstream}") != str(theirs):
                yield f"{each.job.name} joined {slot} with the wrong values of {upstream}"


def _repeats(history):
    firsts = [each for each in history.executions if each.run.attempt == 1]
    firsts = [each for each in firsts if each.run.trigger != "manual"]  # which follows nothing
    times = Counter((e.job.name, e.run.scheduled) for e in firsts if not e.run.repeats)
    yield from (f"{key} followed twice" for key, count in times.items() if count > 1)


def _unaccounted(history, name, upstreams, fates):
    graph, period = history.graph, period_of(history.graph, name)
    leader = next(
        e for e in upstreams if period_of(graph, e) == period and not is_sporadic(graph, e)
    )
    for job, slot in list(fates):
        if job != leader or slot % period or slot > history.graph_until or not fates[job, slot]:
            continue
        if not (fates[name, slot] or _went_with_its_job(fates[job, slot][-1])):
            yield f"{name} has neither a run nor a record for {slot}"
        theirs = [fates[each, slot - slot % period_of(graph, each)] for each in upstreams]
        only_skipped = all(getattr(each, "upstream", None) for each in fates[name, slot])
        # A handler's success may be for several slots, and a repeat of it is for only one.
        by = float("inf")
        if fates[name, slot] and any(is_sporadic(graph, each) for each in upstreams):
            by = instant_of(fates[name, slot][0].ts)
        latest = ([record for record in each if isinstance(record, Finish)][-1:] for each in theirs)
        if only_skipped and all(_has(each, ["success"], by) for each in latest):
            yield f"{name} was skipped for {slot}, though every upstream succeeded"


def _went_with_its_job(last):
    """At the end every job is removed, and with it any slot or retry that was waiting."""
    if isinstance(last, Finish):
        return last.will_retry or last.detail == "the job was removed"
    return getattr(last, "cause", None) == "rescheduled"


def _unhandled(history, name, upstreams, fates):
    for job, slot in list(fates):
        is_due = job in upstreams and slot <= history.graph_until
        if is_due and _has(fates[job, slot], ["failed"]) and not fates[name, slot]:
            yield f"{name} has neither a run nor a record for the failure at {slot}"
