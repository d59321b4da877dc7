"""Holds every pod's footprint, and takes the pods that resize through the rules."""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from kube_resize_exporter.kube.schema import Metadata, Pod, Unreadable
from kube_resize_exporter.resize import lifecycle
from kube_resize_exporter.resize.episode import Episode
from kube_resize_exporter.resize.facts import Fact
from kube_resize_exporter.resize.ledger import Ledger
from kube_resize_exporter.resize.lifecycle import Moment
from kube_resize_exporter.resize.oom import OomWatch, watch_for_kills
from kube_resize_exporter.resize.scope import Scope
from kube_resize_exporter.resize.shape import Shapes
from kube_resize_exporter.resize.sighting import (
    Footprint,
    PodRef,
    Sighting,
    footprint_of,
    is_finished,
    sight,
)
from kube_resize_exporter.resize.skipped import Skipped
from kube_resize_exporter.resize.states import Outcome
from kube_resize_exporter.resize.totals import Totals


class Reading(msgspec.Struct, frozen=True, gc=False):
    footprint: Footprint | None  # None: the pod does not count, or no longer does.
    sighting: Sighting | None = None  # None: nothing for the rules to look at.


_GONE = Reading(None)


class Tracker:
    """The informer's store of pods."""

    def __init__(
        self,
        scope: Scope,
        ledger: Ledger,
        *,
        oom_window: float,
        on_fact: Callable[[PodRef, Fact], None],
        on_skip: Callable[[Unreadable], None],
    ) -> None:
        self.pods: dict[str, Footprint] = {}
        self.episodes: dict[str, Episode] = {}
        self.oom_watches: dict[str, OomWatch] = {}
        self.shapes = Shapes()
        self.totals = Totals()
        self.ledger = ledger
        self.skipped = Skipped(on_skip)
        self._scope = scope
        self._oom_window = oom_window
        self._on_fact = on_fact

    def update(self, item: Pod | Unreadable, now: float) -> None:
        if reading := self.read(item):
            self.apply(item.metadata.key, reading, now)

    def delete(self, item: Pod | Unreadable, now: float) -> None:
        key = item.metadata.key
        seen = None
        if isinstance(item, Unreadable):
            self.skipped.add(item)
            if key in self.episodes:
                seen = replace(self.episodes[key].seen, departure=Outcome.DELETED)
        # A pod that merely stopped matching the selector is reported as deleted too.
        elif key in self.pods and (item.metadata.deletion_timestamp or not self._scope.selector):
            seen = sight(item, self.pods[key].shape, deleted=True)
        self.skipped.discard(key)
        self.apply(key, Reading(None, seen), now)

    def listing(self, namespace: str) -> "PodListing":
        return PodListing(self, namespace)

    def expire(self, now: float) -> None:
        self.ledger.expire(now, gone_namespaces=self.totals.expire(now))
        self.oom_watches = {k: w for k, w in self.oom_watches.items() if not w.is_over(now)}

    def read(self, item: Pod | Unreadable) -> Reading | None:
        """None if the pod cannot be read, in which case its last good version stands."""
        metadata = item.metadata
        if isinstance(item, Unreadable):
            if not item.node_name or self._in_scope(metadata, item.node_name):
                self.skipped.add(item)
            return None
        key, node = metadata.key, item.node_name
        if not node or not self._in_scope(metadata, node):
            return _GONE
        if self._scope.selector and not self._scope.selector.matches(metadata.labels or {}):
            return _GONE
        before = self.pods.get(key)
        if is_finished(item):
            self.skipped.discard(key)
            return Reading(None, sight(item, before.shape)) if before else _GONE
        try:
            footprint, shows_state = footprint_of(item, self.shapes)
        except ValueError as error:
            identity = Metadata(metadata.name, metadata.namespace, metadata.uid)
            self.skipped.add(Unreadable(str(error), identity, node))
            return None
        self.skipped.discard(key)

        # Nearly every event concerns a pod that is not resizing, and stops here.
        if not (shows_state or key in self.episodes or key in self.oom_watches):
            if before is None and footprint.shape.settled:
                return Reading(footprint)
            if before is not None and before.shape is footprint.shape:
                return Reading(before)
        return Reading(footprint, sight(item, footprint.shape))

    def _in_scope(self, metadata: Metadata, node: str) -> bool:
        return self._scope.has_namespace(metadata.namespace) and self._scope.has_node(node)

    def apply(self, key: str, reading: Reading, now: float, *, gap: bool = False) -> None:
        before, after = self.pods.get(key), reading.footprint
        if reading.sighting is not None:
            self._follow(key, before, reading.sighting, Moment(now, gap))
        elif after is None and (episode := self.episodes.pop(key, None)):
            facts = lifecycle.close(episode, Outcome.UNKNOWN, Moment(now, gap=True))
            self._publish(episode.seen.ref, facts, now)
        if after is before:
            return
        if before is not None:
            self.totals.remove(before, now)
        if after is not None:
            self.totals.add(after)
            self.pods[key] = after
        else:
            del self.pods[key]
            self.oom_watches.pop(key, None)

    def _follow(self, key: str, before: Footprint | None, seen: Sighting, at: Moment) -> None:
        if before is None:
            episode, facts = lifecycle.adopt(seen, at)
        else:
            episode, facts = lifecycle.advance(before.shape, self.episodes.pop(key, None), seen, at)
        if episode:
            self.episodes[key] = episode

        watch = self.oom_watches.pop(key, None)
        watch, kills = watch_for_kills(
            watch, episode, seen, facts, now=at.now, window=self._oom_window
        )
        if watch:
            self.oom_watches[key] = watch
        self._publish(seen.ref, facts + kills, at.now)

    def _publish(self, ref: PodRef, facts: list[Fact], now: float) -> None:
        for fact in facts:
            self.ledger.record(ref, fact, now)
            self._on_fact(ref, fact)


class PodListing:
    """Holds a list back until it is whole, or a replaced pod would count twice meanwhile."""

    def __init__(self, tracker: Tracker, namespace: str) -> None:
        self._tracker = tracker
        self._namespace = namespace
        self._readings: dict[str, Reading] = {}
        self._unreadable: set[str] = set()

    def add(self, item: Pod | Unreadable) -> None:
        reading = self._tracker.read(item)
        if reading is None:
            self._unreadable.add(item.metadata.key)
        elif reading is not _GONE:
            self._readings[item.metadata.key] = reading

    def commit(self, now: float) -> None:
        tracker = self._tracker
        vanished = [
            key
            for key, pod in tracker.pods.items()
            if key not in self._readings
            and key not in self._unreadable
            and self._namespace in ("", pod.namespace)
        ]
        for key in vanished:
            tracker.apply(key, _GONE, now, gap=True)
        for key, reading in self._readings.items():
            tracker.apply(key, reading, now, gap=True)
        tracker.skipped.keep_only(self._unreadable, self._namespace)
