"""Which slots a run log accounts for."""

from collections import Counter

from tests.support.times import at


def settled_slots(records, job, period):
    """For a job with `every = period`: how often each slot, in milliseconds, was settled."""
    step, slots, started = round(period * 1000), Counter(), set()
    for record in records:
        if record.get("job") != job or record.get("trigger", "schedule") not in (
            "schedule",
            "catch_up",
        ):
            continue
        if record["event"] == "skip":
            first, last = (
                round(at(record.get(key, record["scheduled"])) * 1000)
                for key in ("scheduled", "last")
            )
            covered = range(first, last + 1, step)
            assert len(covered) == record["count"], record
            slots.update(covered)
        elif record["event"] in ("start", "finish") and record["run"] not in started:
            started.add(record["run"])
            slots[round(at(record["scheduled"]) * 1000)] += 1
    return slots


def faults_in(records, executed, periods):
    """`executed` is what the jobs themselves wrote down: lines of `JOB SCHEDULED`."""
    faults = [f"{line} ran {n} times" for line, n in Counter(executed).items() if n > 1]
    recorded = {
        f"{r['job']} {r['scheduled']}" for r in records if r["event"] in ("start", "finish")
    }
    faults += [f"{line} ran with no record" for line in set(executed) - recorded]
    ran = set(executed)
    finishes = [r for r in records if r["event"] == "finish" and r["job"] in periods]
    faults += [
        f"{r['run']} succeeded without running"
        for r in finishes
        if r["outcome"] == "success" and f"{r['job']} {r['scheduled']}" not in ran
    ]
    for job, period in periods.items():
        slots = settled_slots(records, job, period)
        expected = range(min(slots), max(slots) + 1, round(period * 1000))
        faults += [
            f"{job} {slot} was settled {slots[slot]} times" for slot in expected if slots[slot] != 1
        ]
    return faults
