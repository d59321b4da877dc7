"""Turns the kubelet's answers into the node agent's metrics."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from kube_resize_exporter.metrics import catalogue as metric
from kube_resize_exporter.metrics.samples import Families


def unanswered(node: str) -> Families:
    out = Families()
    out.add(metric.PODRESOURCES_UP, 0, node=node)
    return out


def collect(node: str, allocatable: Any, pods: Iterable[Any]) -> Families:
    """Both lists in `allocatable` are empty unless that manager's policy is static."""
    cpus, memory = set(allocatable.cpu_ids), _ordinary(allocatable.memory)
    free_cpus, free_memory = set(cpus), memory
    # By name, since the API gives no UIDs: a recreated pod must not make a duplicate series.
    pinned: defaultdict[tuple[str, str, str], set[int]] = defaultdict(set)
    for pod in pods:
        free_cpus -= set(pod.cpu_ids)
        # What is pinned to a whole pod (from 1.37) includes its containers' shares.
        free_memory -= _ordinary(pod.memory) or sum(_ordinary(c.memory) for c in pod.containers)
        for container in pod.containers:
            free_cpus -= set(container.cpu_ids)
            pinned[pod.namespace, pod.name, container.name].update(container.cpu_ids)

    out = Families()
    out.add(metric.PODRESOURCES_UP, 1, node=node)
    out.add(metric.NODE_STATIC_POLICY, bool(cpus), node=node, manager="cpu")
    out.add(metric.NODE_STATIC_POLICY, bool(allocatable.memory), node=node, manager="memory")
    out.add(metric.NODE_EXCLUSIVE_CPUS_ALLOCATABLE, len(cpus), node=node)
    out.add(metric.NODE_EXCLUSIVE_CPUS_FREE, len(free_cpus), node=node)
    out.add(metric.NODE_PINNED_MEMORY_ALLOCATABLE, memory, node=node)
    if free_memory >= 0:  # Before 1.34 finished pods may be listed, and count twice.
        out.add(metric.NODE_PINNED_MEMORY_FREE, free_memory, node=node)
    for (namespace, pod, container), ids in pinned.items():
        if ids:
            labels = {"namespace": namespace, "pod": pod, "container": container}
            out.add(metric.CONTAINER_EXCLUSIVE_CPUS, len(ids), node=node, **labels)
    return out


def _ordinary(blocks: Iterable[Any]) -> int:
    """Leaves out huge pages."""
    return sum(block.size for block in blocks if block.memory_type == "memory")
