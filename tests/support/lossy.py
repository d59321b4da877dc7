"""A pod under a 1.36 kubelet, which reads the pod's own status back from its cgroup."""

import math
from dataclasses import dataclass, field, replace

from tests.support.pods import at

MI = 1 << 20


def cpu_read_back(millicores):
    """Through cgroup v2's cpu.weight, as the kubelet converts it."""
    shares = max(millicores * 1024 // 1000, 2)
    weight = 1 + (shares - 2) * 9999 // 262142
    return math.ceil(((weight - 1) * 262142 // 9999 + 2) * 1000 / 1024)


def page_rounded(size):
    return size - size % 4096


@dataclass(frozen=True)
class Size:
    """Millicores and bytes."""

    cpu: int = 100
    memory: int = 64 * MI
    cpu_limit: int = 500
    memory_limit: int = 256 * MI

    def __add__(self, overhead):
        cpu, memory = overhead
        return Size(
            self.cpu + cpu, self.memory + memory, self.cpu_limit + cpu, self.memory_limit + memory
        )

    @property
    def written(self):
        return {
            "requests": {"cpu": f"{self.cpu}m", "memory": str(self.memory)},
            "limits": {"cpu": f"{self.cpu_limit}m", "memory": str(self.memory_limit)},
        }


@dataclass(frozen=True)
class LossyPod:
    """One container, sized at pod level or at its own. Each method gives the next version."""

    first: Size = field(default_factory=Size)
    pod_level: bool = True
    overhead: tuple = (0, 0)
    altered: int = 0  # Millicores that the runtime takes off a container's limit.
    desired: Size = None
    allocated: Size = None
    actuated: Size = None
    generation: int = 1
    observed: int = 1
    pending: int = 0  # The generation that each condition is about, if it shows.
    applying: int = 0
    failing: bool = False
    version: int = 1

    def __post_init__(self):
        for stage in ("desired", "allocated", "actuated"):
            object.__setattr__(self, stage, getattr(self, stage) or self.first)

    def _next(self, **changes):
        return replace(self, version=self.version + 1, **changes)

    def resized(self, size):
        return self._next(desired=size, generation=self.generation + (size != self.desired))

    def kubelet_restarted(self):
        return self._next(observed=self.generation, pending=0, failing=False)

    def deferred(self):
        if self.desired.written["requests"] == self.allocated.written["requests"]:
            return self
        return self._next(observed=self.generation, pending=self.generation)

    def admitted(self):
        applying = self.generation if self.desired != self.actuated else 0
        return self._next(
            allocated=self.desired,
            observed=self.generation,
            pending=0,
            applying=applying,
            failing=False,
        )

    def failed(self):
        return self._next(failing=bool(self.applying))

    def applied(self):
        return self._next(actuated=self.allocated, applying=0, failing=False)

    @property
    def object(self):
        spec = {"nodeName": "node-1", "containers": [{"name": "app"}]}
        container = {"name": "app", "resources": {}}
        if self.pod_level:
            spec["resources"] = self.desired.written
        else:
            spec["containers"][0]["resources"] = self.desired.written
            running = replace(self.actuated, cpu_limit=self.actuated.cpu_limit - self.altered)
            container["resources"] = running.written
            container["allocatedResources"] = self.allocated.written["requests"]
        if any(self.overhead):
            spec["overhead"] = Size(*self.overhead).written["requests"]
        cgroup = self.actuated + self.overhead
        stale = (self.first + self.overhead).memory
        read = Size(
            cpu_read_back(cgroup.cpu), stale, cgroup.cpu_limit, page_rounded(cgroup.memory_limit)
        )
        conditions = [
            {"type": kind, "reason": reason, "observedGeneration": generation}
            | {"status": "True", "lastTransitionTime": at(0)}
            for kind, reason, generation in (
                ("PodResizePending", "Deferred", self.pending),
                ("PodResizeInProgress", "Error" if self.failing else "", self.applying),
            )
            if generation
        ]
        metadata = {"name": "web", "namespace": "shop", "uid": "uid-web"}
        return {
            "kind": "Pod",
            "metadata": metadata
            | {"generation": self.generation, "resourceVersion": str(self.version)},
            "spec": spec,
            "status": {
                "phase": "Running",
                "observedGeneration": self.observed,
                "conditions": conditions,
                "containerStatuses": [container],
                "allocatedResources": (self.allocated + self.overhead).written["requests"],
                "resources": read.written,
            },
        }
