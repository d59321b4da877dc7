"""Words the history: timelines, finished resizes, and how far back they reach."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec

from kube_resize_exporter.cluster.history import FinishedResize
from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.cluster.timelines import MAX_MARKS
from kube_resize_exporter.report.explain import AboutPod, describe, timestamp
from kube_resize_exporter.report.refusals import Refused
from kube_resize_exporter.report.selection import Selection
from kube_resize_exporter.resize.episode import Mark, Milestone, Source, Timeline
from kube_resize_exporter.resize.observation import PodRef
from kube_resize_exporter.resize.refusal import Refusal
from kube_resize_exporter.text import one_by_one
from kube_resize_exporter.vocabulary import Cause, Outcome, State

# What finished resizes can be selected by. One that was OOM-killed has its outcome as well.
ENDINGS = (Milestone.OOM_KILLED, *Outcome)


class Step(msgspec.Struct, frozen=True, gc=False):
    """One entry of `timeline` in the JSON. Its field names are a public interface."""

    event: str
    text: str
    cause: str = ""
    time: str | None = None
    time_source: Source = Source.UNKNOWN
    noticed: str | None = None  # Where the time is unknown, it was no later than this.


class Ended(AboutPod, frozen=True, kw_only=True):
    """One entry of `finished` in the JSON. Its field names are a public interface."""

    outcome: Outcome
    state: State
    cause: Cause
    initiator: str
    changes: list[str]
    ended: str | None
    noticed: str
    duration_seconds: float | None
    restarts: int
    oom_kills: int
    message: str
    timeline: list[Step]


class Coverage(msgspec.Struct, frozen=True, kw_only=True):
    """`history` in the JSON. Its field names are a public interface."""

    watched_since: str | None  # None: never.
    complete_since: str | None
    dropped_until: dict[str, str]  # By kind.


class Chronicle:
    """The history in one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def select(self, selection: Selection) -> list[FinishedResize]:
        """Newest first."""
        snapshot = self._snapshot
        entries = (entry for entry in snapshot.counts.history if selection.has(entry.ref, snapshot))
        return sorted(entries, key=lambda entry: (entry.time, entry.serial), reverse=True)

    def explain(self, entry: FinishedResize) -> Ended:
        event, timeline = entry.event, entry.timeline
        end = next(mark for mark in timeline.marks if mark.what is event.outcome)
        return Ended(
            **entry.ref.identity,
            labels=self._snapshot.labels_of(entry.ref),
            outcome=event.outcome,
            state=event.state,
            cause=event.cause,
            initiator=event.initiator or "unknown",
            changes=describe(event.changes, name_containers=True),
            ended=_step(end).time,
            noticed=timestamp(entry.time),
            duration_seconds=None if event.seconds is None else round(event.seconds, 3),
            restarts=timeline.restarts,
            oom_kills=timeline.oom_kills,
            message=entry.message,
            timeline=self.steps(entry.ref, timeline, until=entry.time),
        )

    def steps(self, pod: PodRef, timeline: Timeline, until: float = math.inf) -> list[Step]:
        """With the pod's other requests that were refused meanwhile."""
        marks = list(timeline.marks)
        since = marks[0].time if marks else math.inf
        refusals = [each for each in self.refusals_of(pod) if since <= each.time <= until]
        for refusal in refusals[-MAX_MARKS:]:
            later = (index for index, mark in enumerate(marks) if mark.time > refusal.time)
            marks.insert(next(later, len(marks)), _mark_of(refusal))
        steps = [_step(mark) for mark in marks]
        omitted = timeline.omitted + len(refusals[:-MAX_MARKS])
        return [*steps[:1], *_omission(omitted), *steps[1:]]

    def refusal_steps(self, pod: Refused) -> list[Step]:
        refusals = self.refusals_of(pod)
        steps = [_step(_mark_of(refusal)) for refusal in refusals[-MAX_MARKS:]]
        return [*_omission(len(refusals) - len(steps)), *steps]

    def refusals_of(self, pod: PodRef | Refused) -> Sequence[Refusal]:
        """Oldest first. An audit event names a pod, and not its UID."""
        return self._refusals.get((pod.namespace, pod.pod), ())

    def coverage(self, namespace: str, kinds: Iterable[str]) -> Coverage:
        reach, scope = self._snapshot.counts.reach, self._snapshot.settings.scope
        is_ours = not namespace or scope.has_namespace(namespace)
        since = reach.watched_since(namespace) if is_ours else None
        if since is None:
            return Coverage(watched_since=None, complete_since=None, dropped_until={})
        losses = {kind: reach.dropped_until(kind, namespace) for kind in kinds}
        # Rounded up: a timestamp has whole seconds, and must not promise the start of one.
        dropped = {kind: math.ceil(time) for kind, time in losses.items() if time is not None}
        return Coverage(
            watched_since=timestamp(math.ceil(since)),
            complete_since=timestamp(max([math.ceil(since), *dropped.values()])),
            dropped_until={str(kind): timestamp(time) for kind, time in dropped.items()},
        )

    @cached_property
    def _refusals(self) -> dict[tuple[str, str], list[Refusal]]:
        by_pod = defaultdict(list)
        for refusal in sorted(self._snapshot.counts.past_refusals, key=lambda each: each.time):
            by_pod[refusal.namespace, refusal.pod].append(refusal)
        return dict(by_pod)


def ends_as(entry: FinishedResize, ending: str) -> bool:
    return ending in ("", entry.kind, entry.event.outcome)


def kinds_of(ending: str) -> Iterable[str]:
    """The kinds of entry among which such an ending is found."""
    return (ending, Milestone.OOM_KILLED) if ending else ENDINGS


def finished_as_served(snapshot: Snapshot, selection: Selection, ending: str) -> bytes:
    chronicle = Chronicle(snapshot)
    entries = (entry for entry in chronicle.select(selection) if ends_as(entry, ending))
    return msgspec.json.encode(
        {
            "time": timestamp(snapshot.time),
            "stale": snapshot.pods_are_stale,
            "history": chronicle.coverage(selection.namespace, kinds_of(ending)),
            "finished": one_by_one(map(chronicle.explain, entries)),
        }
    )


def _mark_of(refusal: Refusal) -> Mark:
    return Mark(
        Milestone.REFUSED, refusal.time, Source.REPORTED, f"{refusal.cause} {refusal.initiator}"
    )


def _omission(count: int) -> list[Step]:
    return [Step(Milestone.OMITTED, f"{count} more steps are not shown")] if count else []


def _step(mark: Mark) -> Step:
    text, cause = _word(mark)
    if mark.source is Source.UNKNOWN:
        return Step(mark.what, text, cause, noticed=timestamp(math.ceil(mark.time)))
    return Step(mark.what, text, cause, timestamp(mark.time), mark.source)


def _word(mark: Mark) -> tuple[str, str]:
    """A sentence, and the cause in it."""
    match mark.what:
        case Milestone.REQUESTED:
            return f"Requested by {mark.detail}" if mark.detail else "Requested", ""
        case Milestone.UNWATCHED:
            return "Not watched for a time, so steps may be missing", ""
        case Milestone.RESTARTED:
            return "A container restarted", ""
        case Milestone.OOM_KILLED:
            return f"Container {mark.detail} was OOM-killed", ""
        case Milestone.REFUSED:
            cause, _, initiator = mark.detail.partition(" ")
            return f"Refused a request from {initiator}: {_plain(cause)}", cause
        case Outcome.UNKNOWN:
            return "Ended unseen, with an unknown outcome", ""
    name = f"still {mark.what}" if mark.held_over else mark.what
    because = "" if mark.detail in ("", Cause.NONE) else f": {_plain(mark.detail)}"
    return _plain(name).capitalize() + because, mark.detail


def _plain(word: str) -> str:
    return word.replace("_", " ").replace("cpu", "CPU")
