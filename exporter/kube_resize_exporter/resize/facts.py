"""What happens to a resize. The rules state these facts, and the ledger counts them."""

from dataclasses import dataclass

from kube_resize_exporter.resize.container import Change, Direction
from kube_resize_exporter.resize.states import Cause, Outcome, State


@dataclass(frozen=True, slots=True)
class Started:
    changes: tuple[Change, ...]
    initiator: str | None


@dataclass(frozen=True, slots=True)
class Adopted:
    """A resize was already outstanding on first sight, and its end will be counted."""


@dataclass(frozen=True, slots=True)
class Blocked:
    state: State
    cause: Cause
    message: str


@dataclass(frozen=True, slots=True)
class Left:
    state: State
    seconds: float


@dataclass(frozen=True, slots=True)
class Finished:
    outcome: Outcome
    seconds: float | None  # None: we missed its start or its end.
    state: State
    cause: Cause
    changes: tuple[Change, ...]


@dataclass(frozen=True, slots=True)
class Restarted:
    count: int


@dataclass(frozen=True, slots=True)
class OomKilled:
    container: str
    direction: Direction
    time: float


Fact = Started | Adopted | Blocked | Left | Finished | Restarted | OomKilled
