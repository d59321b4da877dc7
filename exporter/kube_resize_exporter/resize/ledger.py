"""Counts facts, and remembers the recent ones that must outlive their pods."""

from bisect import bisect_left
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from kube_resize_exporter.metrics.catalogue import BUCKETS
from kube_resize_exporter.resize.amounts import Resource
from kube_resize_exporter.resize.container import Direction, Requirement
from kube_resize_exporter.resize.facts import (
    Blocked,
    Fact,
    Finished,
    Left,
    OomKilled,
    Restarted,
    Started,
)
from kube_resize_exporter.resize.sighting import PodRef
from kube_resize_exporter.resize.states import Cause, Outcome, State

RETENTION_SECONDS = 3600
_HISTORY_LENGTH = 200
_ROUTINE = (Outcome.COMPLETED, Outcome.SUPERSEDED)

_Fact = TypeVar("_Fact", Finished, OomKilled)


@dataclass(frozen=True, slots=True)
class Histogram:
    counts: tuple[int, ...] = (0,) * (len(BUCKETS) + 1)  # Per bucket; the last has no bound.
    sum: float = 0

    def observing(self, seconds: float) -> "Histogram":
        bucket = bisect_left(BUCKETS, seconds)
        counts = tuple(count + (index == bucket) for index, count in enumerate(self.counts))
        return Histogram(counts, self.sum + seconds)


@dataclass(slots=True)
class Tally:
    """One namespace's counters."""

    started: int = 0
    restarts: int = 0
    blocked: Counter[tuple[State, Cause]] = field(default_factory=Counter)
    finished: Counter[Outcome] = field(default_factory=Counter)
    oom_kills: Counter[Direction] = field(default_factory=Counter)

    def copy(self) -> "Tally":
        counters = (self.blocked.copy(), self.finished.copy(), self.oom_kills.copy())
        return Tally(self.started, self.restarts, *counters)


@dataclass(frozen=True, slots=True)
class Entry(Generic[_Fact]):
    ref: PodRef
    fact: _Fact
    time: float


class Counts(NamedTuple):
    """A copy of the ledger, safe to read from another thread."""

    tallies: dict[str, Tally]
    changes: Counter[tuple[Resource, Requirement, Direction]]
    durations: dict[Outcome, Histogram]
    state_durations: dict[State, Histogram]
    workload_endings: list[Entry[Finished]]
    oom_kills: list[Entry[OomKilled]]
    history: list[Entry[Finished]]  # Newest first.


class _Latest(OrderedDict[object, Entry[_Fact]]):
    """The latest entry for each key, oldest first."""

    def put(self, key: object, entry: Entry[_Fact]) -> None:
        self[key] = entry
        self.move_to_end(key)

    def expire(self, now: float) -> None:
        for key in [key for key, entry in self.items() if entry.time < now - RETENTION_SECONDS]:
            del self[key]


class Ledger:
    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._tallies: dict[str, Tally] = {}
        self._changes: Counter[tuple[Resource, Requirement, Direction]] = Counter()
        self._durations = dict.fromkeys(Outcome, Histogram())
        self._state_durations = dict.fromkeys(State, Histogram())
        self._routine_endings: _Latest[Finished] = _Latest()
        self._notable_endings: _Latest[Finished] = _Latest()
        self._oom_kills: _Latest[OomKilled] = _Latest()
        self._history: deque[Entry[Finished]] = deque(maxlen=_HISTORY_LENGTH)

    def record(self, ref: PodRef, fact: Fact, now: float) -> None:
        if ref.namespace not in self._tallies:
            self._tallies[ref.namespace] = Tally()
        tally = self._tallies[ref.namespace]
        match fact:
            case Started(changes):
                tally.started += 1
                self._changes.update(
                    (c.resource, c.requirement, c.direction) for c in changes if c.container
                )
            case Blocked(state, cause):
                tally.blocked[state, cause] += 1
            case Left(state, seconds):
                self._state_durations[state] = self._state_durations[state].observing(seconds)
            case Restarted(count):
                tally.restarts += count
            case Finished(outcome):
                tally.finished[outcome] += 1
                self._record_ending(Entry(ref, fact, now))
            case OomKilled(container, direction, time):
                tally.oom_kills[direction] += 1
                self._oom_kills.put((ref, container, direction), Entry(ref, fact, time))
                if len(self._oom_kills) > self._capacity:
                    self._oom_kills.popitem(last=False)

    def _record_ending(self, entry: Entry[Finished]) -> None:
        ref, outcome, seconds = entry.ref, entry.fact.outcome, entry.fact.seconds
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
            self._tallies.pop(namespace, None)
        self._routine_endings.expire(now)
        self._notable_endings.expire(now)
        self._oom_kills.expire(now)

    def counts(self) -> Counts:
        return Counts(
            tallies={namespace: tally.copy() for namespace, tally in self._tallies.items()},
            changes=self._changes.copy(),
            durations=self._durations.copy(),
            state_durations=self._state_durations.copy(),
            workload_endings=[*self._notable_endings.values(), *self._routine_endings.values()],
            oom_kills=list(self._oom_kills.values()),
            history=list(self._history),
        )
