"""Words each resize for the terminal, the status page and the JSON API alike."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from kube_resize_exporter.cluster.snapshot import Outstanding, Snapshot
from kube_resize_exporter.resize.episode import Episode, StateInterval
from kube_resize_exporter.resources.amounts import NOTHING, Amounts
from kube_resize_exporter.resources.container import Change, Role, changes
from kube_resize_exporter.resources.quantity import in_units, spell
from kube_resize_exporter.vocabulary import (
    CAUSES,
    LOWER_OR_MOVE,
    RESOURCES,
    Advice,
    Cause,
    Requirement,
    Resource,
    State,
)

# VPA sets no field manager, so the API server records the name of its binary.
_VPA_MANAGERS = ("updater", "vpa-updater")
_VPA_EVICTS = {
    State.INFEASIBLE: "at once",
    State.DEFERRED: "after 5 minutes deferred",
    State.ERROR: "at once",
    State.IN_PROGRESS: "after an hour in progress",
}


class Explanation(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """One entry of `resizes` in the JSON. Its field names are a public interface."""

    namespace: str
    pod: str
    uid: str
    node: str
    workload_type: str
    workload: str
    states: list[State]
    causes: list[Cause]
    since: str
    age_seconds: int
    initiator: str
    changes: list[str]
    shortfall: dict[Resource, float]
    why: str
    next_step: str
    warning: str
    message: str


def explain_all(snapshot: Snapshot, namespace: str = "", state: str = "") -> list[Explanation]:
    """Oldest first."""
    return [explain(pod, snapshot.time) for pod in select(snapshot, namespace, state)]


def select(snapshot: Snapshot, namespace: str = "", state: str = "") -> list[Outstanding]:
    return [
        pod
        for pod in snapshot.outstanding
        if namespace in ("", pod.ref.namespace) and (not state or state in pod.episode.states)
    ]


def explain(pod: Outstanding, now: float) -> Explanation:
    episode, seen = pod.episode, pod.episode.seen
    whys, steps = zip(*(_word(pod, interval) for interval in episode.intervals), strict=True)
    return Explanation(
        **pod.ref._asdict(),
        states=[interval.state for interval in episode.intervals],
        causes=[interval.cause for interval in episode.intervals],
        since=timestamp(episode.since),
        age_seconds=int(max(now - episode.since, 0)),
        initiator=seen.initiator or "unknown",
        changes=describe(_changes(episode), name_containers=len(seen.shape.containers) > 1),
        shortfall={r: in_units(r, pod.shortfall[r]) for r in Resource if pod.shortfall[r]},
        why=" ".join(whys),
        next_step=" ".join(dict.fromkeys(steps)),
        warning=_vpa_warning(seen.initiator, episode.intervals[0].state),
        message=" ".join(interval.message for interval in episode.intervals if interval.message),
    )


def describe(changes: Sequence[Change], *, name_containers: bool = False) -> list[str]:
    """`cpu 500m -> 2` for a request, `memory limit none -> 1Gi` for a limit."""
    name_containers = name_containers or len({change.container for change in changes}) > 1

    def words(change: Change) -> str:
        old, new = (
            "none" if value is None else spell(change.resource, value)
            for value in (change.old, change.new)
        )
        container = f"{change.container or 'pod'}: " if name_containers else ""
        limit = " limit" if change.requirement is Requirement.LIMITS else ""
        return f"{container}{change.resource}{limit} {old} -> {new}"

    return [words(change) for change in changes]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _changes(episode: Episode) -> Sequence[Change]:
    """What is left to apply. If nothing is, the request; or else what differs only by rounding."""
    shape = episode.seen.shape
    return (
        shape.unapplied
        or (episode.resize and episode.resize.changes)
        or [
            change
            for container in shape.containers
            if container.actual and container.role is not Role.POD
            for change in changes(container.name, container.actual, container.desired)
        ]
    )


def _word(pod: Outstanding, interval: StateInterval) -> Advice:
    node = pod.ref.node
    if interval is pod.episode.intervals[0] and pod.excess != NOTHING:
        why = f"It would be larger than {node} itself, by {_spell(pod.excess)}."
        return Advice(why, LOWER_OR_MOVE)
    why, step = CAUSES[interval.state][interval.cause]
    if interval.cause is Cause.NONE and pod.node:
        silent = pod.node.kubelet_version
        if interval.state is State.IN_PROGRESS:
            silent = pod.node.container_runtime
        step = step.replace(" on {node}", f" ({silent}) on {{node}}") if silent else step
    step = step.replace("{node}", node)
    if interval.cause is Cause.OTHER and interval.message:
        why = f'{why.removesuffix(".")}: "{interval.message}"'
    if interval.state is State.DEFERRED and pod.to_free != NOTHING:
        free = f"Free {_spell(pod.to_free)} on {node}."
        step = f"{step} {free}" if interval.cause is Cause.NODE_PRESSURE else free
    return Advice(why, step)


def _spell(amounts: Amounts) -> str:
    """In round figures, rounded up: freeing that much is always enough."""
    return " and ".join(
        f"{spell(resource, amount + -amount % measure.round_figure)} {measure.noun}"
        for resource, measure in RESOURCES.items()
        if (amount := amounts[resource])
    )


def _vpa_warning(initiator: str | None, state: State) -> str:
    """The pod does not show VPA's mode, and VPA keeps its own clock, so there is no countdown."""
    if initiator not in _VPA_MANAGERS or state not in _VPA_EVICTS:
        return ""
    return f"VPA may evict it {_VPA_EVICTS[state]} (InPlaceOrRecreate mode only)."
