"""The wall clock, and noticing when it has been set."""

import time

_SMALLEST_STEP = 1.0
_SURE_READING = 0.01


class Clock:
    """Reads the wall clock, and compares it with the monotonic one."""

    def __init__(self) -> None:
        self._offset = time.time() - time.monotonic()

    def read(self) -> tuple[float, float]:
        """The time, and how far it has jumped since the last reading. A suspend is a jump too."""
        while True:
            before, now, after = time.monotonic(), time.time(), time.monotonic()
            if after - before < _SURE_READING:  # else we were frozen between the two clocks
                break
        step, self._offset = now - after - self._offset, now - after
        return now, step if abs(step) >= _SMALLEST_STEP else 0.0
