"""Durations as Kubernetes and Prometheus write them: 90s, 5m, 1h30m."""

import re

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION = re.compile("".join(rf"(?:([0-9]{{1,9}}(?:\.[0-9]{{1,9}})?){unit})?" for unit in _UNITS))


def parse_duration(text: str) -> float:
    """The duration in seconds."""
    if text == "0":
        return 0
    match = _DURATION.fullmatch(text)
    if not text or not match:
        raise ValueError(f"{text!r} is not a duration such as 90s, 5m or 1h30m")
    parts = zip(match.groups(), _UNITS.values(), strict=True)
    return sum(float(number) * seconds for number, seconds in parts if number)


def format_duration(seconds: float) -> str:
    """The two largest units, like the ages that kubectl shows."""
    whole = int(seconds)
    for large, small in (("d", "h"), ("h", "m"), ("m", "s")):
        count, rest = divmod(whole, int(_UNITS[large]))
        if count:
            rest //= int(_UNITS[small])
            return f"{count}{large}{rest}{small}" if rest else f"{count}{large}"
    return f"{whole}s"
