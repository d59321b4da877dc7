"""Counts events, and remembers the recent ones that must outlive their pods."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from kube_resize_exporter.cluster.recent import Recent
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


@dataclass(frozen=True)
class Counts:
    """A copy of the counters, safe to read from another thread."""

    namespaces: dict[str, NamespaceCounters]
    changes: Counter[tuple[Resource, Requirement, Direction]]
    durations: dict[Outcome, Histogram]
    state_durations: dict[State, Histogram]
    workload_endings: list[PodEvent[Finished]]
    oom_kills: list[PodEvent[OomKilled]]
    history: list[PodEvent[Finished]]  # Newest first.
    skipped: Counter[str]


class Counters:
    def __init__(self, capacity: int) -> None:
        self.namespaces: defaultdict[str, NamespaceCounters] = defaultdict(NamespaceCounters)
        self.changes: Counter[tuple[Resource, Requirement, Direction]] = Counter()
        self.durations = dict.fromkeys(Outcome, Histogram())
        self.state_durations = dict.fromkeys(State, Histogram())
        self.endings: Recent[object, PodEvent[Finished]] = Recent(capacity)
        self.oom_kills: Recent[object, PodEvent[OomKilled]] = Recent(capacity)
        self.history: deque[PodEvent[Finished]] = deque(maxlen=200)
        self.skipped: Counter[str] = Counter()  # Unreadable objects, by resource.

    def record(self, ref: PodRef, event: ResizeEvent, now: float) -> None:
        counted = self.namespaces[ref.namespace]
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
                self.oom_kills.put((ref, container, direction), PodEvent(ref, event, time), time)

    def _record_ending(self, entry: PodEvent[Finished]) -> None:
        ref, outcome, seconds = entry.ref, entry.event.outcome, entry.event.seconds
        self.history.appendleft(entry)
        if seconds is not None:
            self.durations[outcome] = self.durations[outcome].observing(seconds)
        key = (ref.namespace, ref.workload_type, ref.workload, outcome)
        self.endings.put(key, entry, entry.time, routine=outcome in _ROUTINE)

    def expire(self, now: float, gone_namespaces: list[str]) -> None:
        for namespace in gone_namespaces:
            self.namespaces.pop(namespace, None)
        self.endings.expire(now)
        self.oom_kills.expire(now)

    def counts(self) -> Counts:
        return Counts(
            namespaces={name: counted.copy() for name, counted in self.namespaces.items()},
            changes=self.changes.copy(),
            durations=self.durations.copy(),
            state_durations=self.state_durations.copy(),
            workload_endings=self.endings.values(),
            oom_kills=self.oom_kills.values(),
            history=list(self.history),
            skipped=self.skipped.copy(),
        )
