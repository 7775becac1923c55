"""`not_before`, `not_after` and `except_dates`."""

import math
from collections.abc import Iterable, Iterator

from msgspec import Struct

from pycron_cli.schedule.zone import DAY, END_OF_TIME, Zone, wall_datetime

TICK = 0.0005  # slots are whole milliseconds, so `instant - TICK` is "just before"


def month_and_day(day: int) -> int:
    moment = wall_datetime(day * DAY)
    return moment.month * 100 + moment.day


class Limits(Struct, frozen=True, gc=False, omit_defaults=True):
    """The dates outside which a job has no slots."""

    first: float = -math.inf
    last: float = END_OF_TIME
    except_days: frozenset[int] = frozenset()
    except_yearly: frozenset[int] = frozenset()  # as 1225

    def identity(self) -> object:
        return self.first, self.last, sorted(self.except_days), *sorted(self.except_yearly)

    def excepts(self, day: int) -> bool:
        return day in self.except_days or (
            bool(self.except_yearly) and month_and_day(day) in self.except_yearly
        )

    def next_allowed(self, instant: float, zone: Zone) -> float | None:
        instant = max(instant, self.first)
        while (self.except_days or self.except_yearly) and self.excepts(
            day := zone.day_at(instant)
        ):
            # Where clocks go back over midnight, the next day has already begun once.
            midnight = zone.first_instant((day + 1) * DAY)
            instant = midnight if midnight > instant else (day + 1) * DAY - zone.offset(instant)
        return instant if instant <= self.last else None

    def windows(self, after: float, until: float, zone: Zone) -> Iterator[tuple[float, float]]:
        """The allowed parts of `(after, until]`, in the same half-open form."""
        after, until = max(after, self.first - TICK), min(until, self.last)
        days: Iterable[int] = sorted(self.except_days)
        if self.except_yearly:
            days = filter(self.excepts, range(int(after // DAY) - 1, int(until // DAY) + 2))
        for day in days:
            closes, opens = (zone.first_instant(wall * DAY) - TICK for wall in (day, day + 1))
            if after < min(closes, until):
                yield after, min(closes, until)
            after = max(after, opens)
        if after < until:
            yield after, until


NO_LIMITS = Limits()
