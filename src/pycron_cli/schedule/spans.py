"""Lengths of time, as people read them."""

_UNITS = (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1))


def format_span(seconds: float) -> str:
    """The exact length, as a jobfile would spell it: `1h30m`."""
    left = round(seconds * 1000)
    text = ""
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count:
            text += f"{count}{unit}"
    return text or "0s"


def rough_span(seconds: float) -> str:
    """The length at a glance, whatever its sign: `12ms`, `3.4s`, `5m 20s`, `2d 4h`."""
    seconds = abs(seconds)
    if 0 < seconds < 0.00995:
        return f"{round(seconds * 1000, 1):g}ms"
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 9.95:
        return f"{round(seconds, 1):g}s"
    left = round(seconds) * 1000
    index = next(i for i, (_, size) in enumerate(_UNITS) if left >= size)
    (unit, size), (minor_unit, minor_size) = _UNITS[index : index + 2]
    minor = left % size // minor_size
    return f"{left // size}{unit}" + (f" {minor}{minor_unit}" if minor else "")
