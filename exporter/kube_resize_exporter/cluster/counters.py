"""Counts events, and remembers the recent ones that must outlive their pods."""

from bisect import bisect_left
from collections import Counter, OrderedDict, deque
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
_HISTORY_LENGTH = 200
_ROUTINE = (Outcome.COMPLETED, Outcome.SUPERSEDED)

_Event = TypeVar("_Event", Finished, OomKilled)


@dataclass(frozen=True, slots=True)
class Histogram:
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


class Counts(NamedTuple):
    """A copy of the counters, safe to read from another thread."""

    namespaces: dict[str, NamespaceCounters]
    changes: Counter[tuple[Resource, Requirement, Direction]]
    durations: dict[Outcome, Histogram]
    state_durations: dict[State, Histogram]
    workload_endings: list[PodEvent[Finished]]
    oom_kills: list[PodEvent[OomKilled]]
    history: list[PodEvent[Finished]]  # Newest first.
    skipped: Counter[str]


class _Latest(OrderedDict[object, PodEvent[_Event]]):
    """The latest entry for each key, oldest first."""

    def put(self, key: object, entry: PodEvent[_Event]) -> None:
        self[key] = entry
        self.move_to_end(key)

    def expire(self, now: float) -> None:
        for key in [key for key, entry in self.items() if entry.time < now - RETENTION_SECONDS]:
            del self[key]


class Counters:
    def __init__(self, capacity: int) -> None:
        self.skipped: Counter[str] = Counter()  # Objects that could not be read, by resource.
        self._capacity = capacity
        self._namespaces: dict[str, NamespaceCounters] = {}
        self._changes: Counter[tuple[Resource, Requirement, Direction]] = Counter()
        self._durations = dict.fromkeys(Outcome, Histogram())
        self._state_durations = dict.fromkeys(State, Histogram())
        self._routine_endings: _Latest[Finished] = _Latest()
        self._notable_endings: _Latest[Finished] = _Latest()
        self._oom_kills: _Latest[OomKilled] = _Latest()
        self._history: deque[PodEvent[Finished]] = deque(maxlen=_HISTORY_LENGTH)

    def record(self, ref: PodRef, event: ResizeEvent, now: float) -> None:
        if ref.namespace not in self._namespaces:
            self._namespaces[ref.namespace] = NamespaceCounters()
        counted = self._namespaces[ref.namespace]
        match event:
            case Started(changes):
                counted.started += 1
                self._changes.update(
                    (c.resource, c.requirement, c.direction) for c in changes if c.container
                )
            case Blocked(state, cause):
                counted.blocked[state, cause] += 1
            case StateLeft(state, seconds):
                self._state_durations[state] = self._state_durations[state].observing(seconds)
            case Restarted(count):
                counted.restarts += count
            case Finished(outcome):
                counted.finished[outcome] += 1
                self._record_ending(PodEvent(ref, event, now))
            case OomKilled(container, direction, time):
                counted.oom_kills[direction] += 1
                self._oom_kills.put((ref, container, direction), PodEvent(ref, event, time))
                if len(self._oom_kills) > self._capacity:
                    self._oom_kills.popitem(last=False)

    def _record_ending(self, entry: PodEvent[Finished]) -> None:
        ref, outcome, seconds = entry.ref, entry.event.outcome, entry.event.seconds
        self._history.appendleft(entry)
        if seconds is not None:
            self._durations[outcome] = self._durations[outcome].observing(seconds)
        routine, notable = self._routine_endings, self._notable_endings
        key = (ref.namespace, ref.workload_type, ref.workload, outcome)
        (routine if outcome in _ROUTINE else notable).put(key, entry)
        if len(routine) + len(notable) > self._capacity:
            (routine or notable).popitem(last=False)

    def expire(self, now: float, gone_namespaces: list[str]) -> None:
        for namespace in gone_namespaces:
            self._namespaces.pop(namespace, None)
        self._routine_endings.expire(now)
        self._notable_endings.expire(now)
        self._oom_kills.expire(now)

    def counts(self) -> Counts:
        return Counts(
            namespaces={
                namespace: counted.copy() for namespace, counted in self._namespaces.items()
            },
            changes=self._changes.copy(),
            durations=self._durations.copy(),
            state_durations=self._state_durations.copy(),
            workload_endings=[*self._notable_endings.values(), *self._routine_endings.values()],
            oom_kills=list(self._oom_kills.values()),
            history=list(self._history),
            skipped=self.skipped.copy(),
        )
