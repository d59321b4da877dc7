"""Durations as Kubernetes and Prometheus write them: 90s, 5m, 1h30m."""

import re

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
# The most digits of each unit that go to Prometheus, whose durations overflow at 292 years.
_DIGITS = {"d": 3, "h": 4, "m": 6, "s": 8, "ms": 9}


def _grammar(numbers: dict[str, str]) -> str:
    """Each unit at most once, largest first. Python, Go and JSON Schema read this alike."""
    return "0|" + "".join(f"(?:({number}){unit})?" for unit, number in numbers.items())


_DURATION = re.compile(_grammar(dict.fromkeys(_UNITS, r"[0-9]{1,9}(?:\.[0-9]{1,9})?")))
# Prometheus takes no fractions, and its rules count in seconds.
_WHOLE = {unit: f"0{{0,{9 - digits}}}[0-9]{{1,{digits}}}" for unit, digits in _DIGITS.items()}
SCRAPE_DURATION = _grammar(_WHOLE)
RULE_DURATION = _grammar({unit: number for unit, number in _WHOLE.items() if unit != "ms"})


def parse_duration(text: str) -> float:
    """The duration in seconds."""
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
