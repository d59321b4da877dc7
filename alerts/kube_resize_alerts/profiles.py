"""Other defaults, for a cluster that is run in a certain way."""

from enum import StrEnum


class Profile(StrEnum):
    DEFAULT = "default"
    VPA = "vpa"


PROFILES: dict[Profile, dict[str, dict[str, object]]] = {
    Profile.DEFAULT: {},
    Profile.VPA: {
        # VPA evicts after five minutes. An age can be a minute old, and has yet to reach a person.
        "KubePodResizeDeferred": {"threshold": "2m"},
        # It evicts these at once. One that outlasts a minute is one that it could not evict.
        "KubePodResizeInfeasible": {"threshold": "1m"},
        "KubePodResizeFailing": {"threshold": "1m"},
        # One eviction is its fallback at work.
        "KubeResizesEndInEviction": {"threshold": "1h", "minEvictions": 3},
    },
}
