"""The colours, units and thresholds that mean the same on every dashboard."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from kube_resize_exporter.vocabulary import Outcome, Resource, State

Json = dict[str, Any]

PLAIN = "text"
# For whatever is not a state, so that nothing is mistaken for one.
CYAN = "#6ed0e0"
MAGENTA = "#d95fc5"
PINK = "#ff8fb3"
PEACH = "#f9ba8f"
BROWN = "#a9794b"
GREY = "#8e8e9a"

# From the first state of a resize to the worst.
STATE_COLORS: dict[str, str] = {
    State.PROPOSED: "purple",
    State.IN_PROGRESS: "blue",
    State.DEFERRED: "yellow",
    State.INFEASIBLE: "orange",
    State.ERROR: "red",
}
OUTCOME_COLORS: dict[str, str] = {
    Outcome.COMPLETED: "green",
    Outcome.SUPERSEDED: CYAN,
    Outcome.REVERTED: MAGENTA,
    Outcome.EVICTED: PINK,
    Outcome.DELETED: BROWN,
    Outcome.TERMINATED: PEACH,
    Outcome.UNKNOWN: GREY,
}

COUNT = "none"
SECONDS = "s"
SHARE = "percentunit"
PER_MINUTE = "suffix:/min"
BYTES = "bytes"
TIME_AGO = "dateTimeFromNow"

# The longest that VPA's InPlaceOrRecreate mode waits for a deferred and for an unfinished resize.
VPA_DEFERRED_SECONDS = 300
VPA_IN_PROGRESS_SECONDS = 3600


@dataclass(frozen=True)
class ResourceStyle:
    """Each has panels or columns of its own, so that cores and bytes never share an axis."""

    label: Resource
    title: str
    unit: str


CPU = ResourceStyle(Resource.CPU, "CPU", "suffix:cores")
MEMORY = ResourceStyle(Resource.MEMORY, "Memory", BYTES)
RESOURCES = (CPU, MEMORY)


def thresholds(base: str, *steps: tuple[float, str]) -> Json:
    return {
        "mode": "absolute",
        "steps": [{"color": color, "value": value} for value, color in ((None, base), *steps)],
    }


NO_THRESHOLDS = thresholds(PLAIN)
RED_IF_ANY = thresholds(PLAIN, (1, "red"))
AGE_THRESHOLDS = thresholds(
    "green", (VPA_DEFERRED_SECONDS, "orange"), (VPA_IN_PROGRESS_SECONDS, "red")
)


def fixed(color: str) -> Json:
    return {"mode": "fixed", "fixedColor": color}


def colored(colors: Mapping[str, str]) -> Json:
    """A value mapping that colours words."""
    return {"type": "value", "options": {word: {"color": color} for word, color in colors.items()}}


def worded(words: Mapping[int, tuple[str, str]]) -> Json:
    """A value mapping from numbers to a text and a colour."""
    options = {str(code): {"text": text, "color": color} for code, (text, color) in words.items()}
    return {"type": "value", "options": options}


def special(match: str, text: str, color: str = PLAIN) -> Json:
    """A value mapping for `null`, which is also an empty answer, or for `nan`."""
    return {
        "type": "special",
        "options": {"match": match, "result": {"text": text, "color": color}},
    }


def override(name: str, properties: Json) -> Json:
    """Field options for the series or column that is displayed under `name`."""
    return {
        "matcher": {"id": "byName", "options": name},
        "properties": [{"id": key, "value": value} for key, value in properties.items()],
    }


def series_colors(colors: Mapping[str, str]) -> list[Json]:
    return [override(name, {"color": fixed(color)}) for name, color in colors.items()]
