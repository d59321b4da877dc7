"""What we remember of a pod while it is in any resize state.

Like all that is kept per pod, these hold no cycles and are hidden from the garbage collector,
whose passes over tens of thousands of them would stall the probes.
"""

import msgspec

from kube_resize_exporter.resize.container import Change
from kube_resize_exporter.resize.sighting import Condition, Sighting
from kube_resize_exporter.resize.states import Cause, State


class Resize(msgspec.Struct, frozen=True, gc=False):
    """One request."""

    changes: tuple[Change, ...]
    generation: int | None
    began: float | None  # None: unknown, so any duration would be a guess.
    counted: bool = True  # False on a pod that cannot have been resized yet.
    leftovers: tuple[Condition, ...] = ()  # Answers to the previous request that still show.
    answers: frozenset[State] = frozenset()  # The states shown in answer to this one.


class Stay(msgspec.Struct, frozen=True, gc=False):
    """A pod's time in one state."""

    state: State
    cause: Cause
    message: str
    since: float
    timed: bool  # Whether its length belongs in the histogram.


class Episode(msgspec.Struct, frozen=True, gc=False):
    """Runs from a pod's first unmet request, through any that supersede it."""

    seen: Sighting
    since: float
    stays: tuple[Stay, ...]  # Never empty, and in order of precedence.
    resize: Resize | None  # None: a condition shows although nothing was requested.

    @property
    def states(self) -> frozenset[State]:
        return frozenset(stay.state for stay in self.stays)
