"""Words each resize for the terminal, the status page and the JSON API alike."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from kube_resize_exporter.resize.amounts import NOTHING, Amounts, Resource
from kube_resize_exporter.resize.container import Change, Requirement, Role, changes
from kube_resize_exporter.resize.episode import Episode, Stay
from kube_resize_exporter.resize.snapshot import Outstanding, Snapshot
from kube_resize_exporter.resize.states import Cause, State

# VPA sets no field manager, so the API server records the name of its binary.
_VPA_MANAGERS = ("updater", "vpa-updater")
_VPA_EVICTS = {
    State.INFEASIBLE: "at once",
    State.DEFERRED: "after 5 minutes deferred",
    State.ERROR: "at once",
    State.IN_PROGRESS: "after an hour in progress",
}
_MEBIBYTE = 1000 << 20

_LOWER_OR_MOVE = "Lower the request, or recreate the pod on a larger node."
_REVERT_OR_RECREATE = "Revert the change, or recreate the pod at the new size."

# Why, and the next step.
_WORDING = {
    Cause.INSUFFICIENT_CPU: ("Its node has too little CPU left.", "Free CPU on {node}."),
    Cause.INSUFFICIENT_MEMORY: ("Its node has too little memory left.", "Free memory on {node}."),
    Cause.NODE_PRESSURE: (
        "Its node is under pressure and admits nothing more.",
        "Clear the pressure condition on {node}.",
    ),
    Cause.EXCEEDS_NODE_CPU: (
        "It asks for more CPU than its node has.",
        _LOWER_OR_MOVE,
    ),
    Cause.EXCEEDS_NODE_MEMORY: (
        "It asks for more memory than its node has.",
        _LOWER_OR_MOVE,
    ),
    Cause.CPU_MANAGER_STATIC: (
        "The static CPU manager cannot resize a Guaranteed pod.",
        _REVERT_OR_RECREATE,
    ),
    Cause.MEMORY_MANAGER_STATIC: (
        "The static memory manager cannot resize a Guaranteed pod.",
        _REVERT_OR_RECREATE,
    ),
    Cause.SWAP: (
        "A container that may swap cannot change its memory request while it runs.",
        "Recreate the pod, with a memory resizePolicy of RestartContainer.",
    ),
    Cause.UNSUPPORTED: (
        "This pod or its node does not support resizing in place.",
        _REVERT_OR_RECREATE,
    ),
    Cause.MEMORY_USAGE_ABOVE_LIMIT: (
        "The kubelet finds more memory in use than the new limit allows.",
        "Raise the limit, or have the application release memory.",
    ),
    Cause.FRACTIONAL_BYTES: (
        "A memory value such as 0.1Gi is not a whole number of bytes, so the kubelet hangs.",
        "Resize to a whole value, in Mi for example.",
    ),
}
_WORDING_WITHOUT_CAUSE = {
    State.INFEASIBLE: (
        "The kubelet refuses it.",
        _REVERT_OR_RECREATE,
    ),
    State.DEFERRED: ("The kubelet cannot admit it yet.", "Check for room and pressure on {node}."),
    State.ERROR: ("The kubelet failed to apply it.", "Read the kubelet's log on {node}."),
    State.IN_PROGRESS: (
        "The kubelet admitted it and is applying it.",
        "If this lasts, check the container runtime{runtime} on {node}.",
    ),
    State.PROPOSED: (
        "The kubelet has not answered.",
        "If this lasts, check that the kubelet{kubelet} on {node} runs and can resize pods.",
    ),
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
    whys, steps = zip(*(_word(pod, stay) for stay in episode.stays), strict=True)
    return Explanation(
        **pod.ref._asdict(),
        states=[stay.state for stay in episode.stays],
        causes=[stay.cause for stay in episode.stays],
        since=timestamp(episode.since),
        age_seconds=int(max(now - episode.since, 0)),
        initiator=seen.initiator or "unknown",
        changes=describe(_changes(episode), name_containers=len(seen.shape.containers) > 1),
        shortfall={r: r.in_units(pod.shortfall[r]) for r in Resource if pod.shortfall[r]},
        why=" ".join(whys),
        next_step=" ".join(dict.fromkeys(steps)),
        warning=_vpa_warning(seen.initiator, episode.stays[0].state),
        message=" ".join(stay.message for stay in episode.stays if stay.message),
    )


def describe(changes: Sequence[Change], *, name_containers: bool = False) -> list[str]:
    """`cpu 500m -> 2` for a request, `memory limit none -> 1Gi` for a limit."""
    name_containers = name_containers or len({change.container for change in changes}) > 1

    def words(change: Change) -> str:
        old, new = (
            "none" if value is None else change.resource.spell(value)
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


def _word(pod: Outstanding, stay: Stay) -> tuple[str, str]:
    node = pod.ref.node
    is_first = stay is pod.episode.stays[0]
    if is_first and pod.excess != NOTHING:
        return (
            f"It would be larger than {node} itself, by {_spell(pod.excess)}.",
            _LOWER_OR_MOVE,
        )
    why, step = _WORDING.get(stay.cause) or _WORDING_WITHOUT_CAUSE[stay.state]
    step = step.format(
        node=node,
        kubelet=_aside(pod.node.kubelet_version if pod.node else ""),
        runtime=_aside(pod.node.container_runtime if pod.node else ""),
    )
    if stay.cause is Cause.OTHER and stay.message:
        why = f'{why.removesuffix(".")}: "{stay.message}"'
    if stay.state is State.DEFERRED and pod.to_free != NOTHING:
        free = f"Free {_spell(pod.to_free)} on {node}."
        step = f"{step} {free}" if stay.cause is Cause.NODE_PRESSURE else free
    return why, step


def _aside(text: str) -> str:
    return f" ({text})" if text else ""


def _spell(amounts: Amounts) -> str:
    """Memory is rounded up to whole Mi: freeing that much is always enough."""
    mebibytes = -(-amounts.memory // _MEBIBYTE)
    parts = [
        f"{Resource.CPU.spell(amounts.cpu)} CPU" if amounts.cpu else "",
        f"{Resource.MEMORY.spell(mebibytes * _MEBIBYTE)} memory" if mebibytes else "",
    ]
    return " and ".join(filter(None, parts))


def _vpa_warning(initiator: str | None, state: State) -> str:
    """The pod does not show VPA's mode, and VPA keeps its own clock, so there is no countdown."""
    if initiator not in _VPA_MANAGERS or state not in _VPA_EVICTS:
        return ""
    return f"VPA may evict it {_VPA_EVICTS[state]} (InPlaceOrRecreate mode only)."
