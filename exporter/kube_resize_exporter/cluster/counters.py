"""Counts events, and remembers the recent ones that must outlive their pods."""

from bisect import bisect_left
from collections import Counter, OrderedDict, defaultdict, deque
from copy import copy
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from kube_resize_exporter.resize.episode import (
    Blocked,
    Finished,
    OomKilled,
    ResizeEvent,
    Restarted,
    Started,
    StateLeft,
)
from kube_resize_exporter.resize.observation import PodRef
from kube_resize_exporter.vocabulary import (
    BUCKETS,
    Cause,
    Direction,
    Outcome,
    Requirement,
    Resource,
    State,
)

RETENTION_SECONDS = 3600
_ROUTINE = (Outcome.COMPLETED, Outcome.SUPERSEDED)

_Event = TypeVar("_Event", Finished, OomKilled)


class Histogram(NamedTuple):
    counts: tuple[int, ...] = (0,) * (len(BUCKETS) + 1)  # Per bucket; the last has no bound.
    sum: float = 0

    def observing(self, seconds: float) -> "Histogram":
        bucket = bisect_left(BUCKETS, seconds)
        counts = tuple(count + (index == bucket) for index, count in enumerate(self.counts))
        return Histogram(counts, self.sum + seconds)


@dataclass(slots=True)
class NamespaceCounters:
    started: int = 0
    restarts: int = 0
    blocked: Counter[tuple[State, Cause]] = field(default_factory=Counter)
    finished: Counter[Outcome] = field(default_factory=Counter)
    oom_kills: Counter[Direction] = field(default_factory=Counter)

    def copy(self) -> "NamespaceCounters":
        counters = (self.blocked.copy(), self.finished.copy(), self.oom_kills.copy())
        return NamespaceCounters(self.started, self.restarts, *counters)


@dataclass(frozen=True, slots=True)
class PodEvent(Generic[_Event]):
    ref: PodRef
    event: _Event
    time: float


class _Latest(OrderedDict[object, PodEvent[_Event]]):
    """The latest entry for each key, oldest first."""

    def put(self, key: object, entry: PodEvent[_Event]) -> None:
        self[key] = entry
        self.move_to_end(key)

    def expire(self, now: float) -> None:
        for key in [key for key, entry in self.items() if entry.time < now - RETENTION_SECONDS]:
            del self[key]


@dataclass
class Counters:
    capacity: int  # Of each kind of recent event.
    namespaces: dict[str, NamespaceCounters] = field(default_factory=dict)
    changes: Counter[tuple[Resource, Requirement, Direction]] = field(default_factory=Counter)
    durations: dict[Outcome, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    state_durations: dict[State, Histogram] = field(default_factory=lambda: defaultdict(Histogram))
    routine_endings: _Latest[Finished] = field(default_factory=_Latest)
    notable_endings: _Latest[Finished] = field(default_factory=_Latest)
    oom_kills: _Latest[OomKilled] = field(default_factory=_Latest)
    history: deque[PodEvent[Finished]] = field(default_factory=lambda: deque(maxlen=200))
    skipped: Counter[str] = field(default_factory=Counter)  # Unreadable objects, by resource.

    def record(self, ref: PodRef, event: ResizeEvent, now: float) -> None:
        counted = self.namespaces.setdefault(ref.namespace, NamespaceCounters())
        match event:
            case Started(changes):
                counted.started += 1
                self.changes.update(
                    (c.resource, c.requirement, c.direction) for c in changes if c.container
                )
            case Blocked(state, cause):
                counted.blocked[state, cause] += 1
            case StateLeft(state, seconds):
                self.state_durations[state] = self.state_durations[state].observing(seconds)
            case Restarted(count):
                counted.restarts += count
            case Finished(outcome):
                counted.finished[outcome] += 1
                self._record_ending(PodEvent(ref, event, now))
            case OomKilled(container, direction, time):
                counted.oom_kills[direction] += 1
                self.oom_kills.put((ref, container, direction), PodEvent(ref, event, time))
                if len(self.oom_kills) > self.capacity:
                    self.oom_kills.popitem(last=False)

    def _record_ending(self, entry: PodEvent[Finished]) -> None:
        ref, outcome, seconds = entry.ref, entry.event.outcome, entry.event.seconds
        self.history.appendleft(entry)
        if seconds is not None:
            self.durations[outcome] = self.durations[outcome].observing(seconds)
        routine, notable = self.routine_endings, self.notable_endings
        key = (ref.namespace, ref.workload_type, ref.workload, outcome)
        (routine if outcome in _ROUTINE else notable).put(key, entry)
        if len(routine) + len(notable) > self.capacity:
            (routine or notable).popitem(last=False)

    def expire(self, now: float, gone_namespaces: list[str]) -> None:
        for namespace in gone_namespaces:
            self.namespaces.pop(namespace, None)
        self.routine_endings.expire(now)
        self.notable_endings.expire(now)
        self.oom_kills.expire(now)

    @property
    def workload_endings(self) -> list[PodEvent[Finished]]:
        return [*self.notable_endings.values(), *self.routine_endings.values()]

    def copy(self) -> "Counters":
        """Safe to read from another thread."""
        copied = Counters(**{name: copy(value) for name, value in vars(self).items()})
        copied.namespaces = {name: counted.copy() for name, counted in self.namespaces.items()}
        return copied
