"""Keeping a job's cursor true when the clock, or the rules of its zone, change under it.

A slot that may have run is never run again. So a clock that goes back is followed only into a
span in which nothing ran, which is what a clock that was wrongly ahead leaves behind it.
"""

from pycron_cli.model.state import JobState, Span
from pycron_cli.schedule.zone import Zone

EARLIEST = 1_577_836_800.0  # 2020: a clock that shows less has not been set
FAR = 60.0  # a smaller setback is simply waited out, and a shorter gap is not remembered

_MOST_GAPS = 4


def note_gap(state: JobState, gap: Span) -> None:
    """No slot in that span has run. The longest gap is kept, beside the latest."""
    gaps = list(state.gaps)
    if gaps and gap[0] <= gaps[-1][1]:
        gap = (gaps.pop()[0], gap[1])
    if gap[1] - gap[0] > FAR:
        gaps.append(gap)
        if len(gaps) > _MOST_GAPS:
            gaps.remove(min(gaps[:2], key=lambda span: span[1] - span[0]))
        state.gaps = tuple(gaps)


def rewind(state: JobState, now: float) -> bool:
    """Follow the clock back, if it has gone to where nothing ran. Says whether it has."""
    unrun = [span for span in ((EARLIEST, state.since), *state.gaps) if span[1] > now]
    if now < EARLIEST or not unrun or unrun[0][0] > now:
        return False
    ends = [*(after for after, _ in unrun[1:]), state.cursor]
    settled = [(until, end) for (_, until), end in zip(unrun, ends, strict=True) if until < end]
    state.ahead = (*settled, *state.ahead)
    state.gaps = tuple((after, min(until, now)) for after, until in state.gaps if after < now)
    state.cursor, state.since = now, min(state.since, now)
    return True


def pass_settled(state: JobState, now: float) -> bool:
    """Move over what was settled before a rewind, once the clock has come to it."""
    passed = False
    while state.ahead and now > state.ahead[0][0]:
        (after, until), state.ahead, passed = state.ahead[0], state.ahead[1:], True
        note_gap(state, (state.cursor, after))
        state.cursor = max(state.cursor, until)
    return passed


def follow_zone(state: JobState, zone: Zone) -> None:
    """Keep the cursor at its wall time, though another zone or other rules put it there."""
    if state.offset is not None and state.offset != zone.offset(state.cursor):
        state.cursor = zone.first_instant(state.cursor + state.offset)
