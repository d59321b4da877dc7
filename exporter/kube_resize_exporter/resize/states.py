"""The states of a resize, their causes, and the ways in which a resize ends."""

from enum import StrEnum


class State(StrEnum):
    """In order of precedence: of a pod's two states, the earlier is the one to act on."""

    INFEASIBLE = "infeasible"
    DEFERRED = "deferred"
    ERROR = "error"
    IN_PROGRESS = "in_progress"
    PROPOSED = "proposed"


PENDING = frozenset({State.DEFERRED, State.INFEASIBLE})
APPLYING = frozenset({State.IN_PROGRESS, State.ERROR})
BLOCKED = PENDING | {State.ERROR}


class Outcome(StrEnum):
    COMPLETED = "completed"
    SUPERSEDED = "superseded"
    REVERTED = "reverted"
    EVICTED = "evicted"
    DELETED = "deleted"
    TERMINATED = "terminated"
    UNKNOWN = "unknown"


class Cause(StrEnum):
    INSUFFICIENT_CPU = "insufficient_cpu"
    INSUFFICIENT_MEMORY = "insufficient_memory"
    NODE_PRESSURE = "node_pressure"
    EXCEEDS_NODE_CPU = "exceeds_node_cpu"
    EXCEEDS_NODE_MEMORY = "exceeds_node_memory"
    CPU_MANAGER_STATIC = "cpu_manager_static"
    MEMORY_MANAGER_STATIC = "memory_manager_static"
    SWAP = "swap"
    UNSUPPORTED = "unsupported"
    MEMORY_USAGE_ABOVE_LIMIT = "memory_usage_above_limit"
    FRACTIONAL_BYTES = "fractional_bytes"
    OTHER = "other"
    NONE = "none"


# Messages are not a stable API, so match a few words of each. The first match wins.
_PHRASES = {
    State.DEFERRED: {
        "enough resource: cpu": Cause.INSUFFICIENT_CPU,
        "enough resource: memory": Cause.INSUFFICIENT_MEMORY,
        "node had condition": Cause.NODE_PRESSURE,
    },
    State.INFEASIBLE: {
        "enough capacity: cpu": Cause.EXCEEDS_NODE_CPU,
        "enough capacity: memory": Cause.EXCEEDS_NODE_MEMORY,
        "cpu manager": Cause.CPU_MANAGER_STATIC,
        "cpu allocation mode": Cause.CPU_MANAGER_STATIC,
        "memory manager": Cause.MEMORY_MANAGER_STATIC,
        "memory allocation mode": Cause.MEMORY_MANAGER_STATIC,
        "swap": Cause.SWAP,
        "not supported": Cause.UNSUPPORTED,
        "is disabled": Cause.UNSUPPORTED,
    },
    State.ERROR: {
        "below current usage": Cause.MEMORY_USAGE_ABOVE_LIMIT,
        "less than current memory usage": Cause.MEMORY_USAGE_ABOVE_LIMIT,
    },
}


def cause_of(state: State, message: str, *, fractional_bytes: bool) -> Cause:
    if state not in BLOCKED:
        hangs = fractional_bytes and state is State.IN_PROGRESS
        return Cause.FRACTIONAL_BYTES if hangs else Cause.NONE
    lowered = message.lower()
    matches = (cause for phrase, cause in _PHRASES[state].items() if phrase in lowered)
    return next(matches, Cause.OTHER)
