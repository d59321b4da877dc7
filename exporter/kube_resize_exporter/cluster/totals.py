"""Running sums over all pods, so that a scrape never walks the settled ones."""

from dataclasses import dataclass

import msgspec

from kube_resize_exporter.cluster.counters import RETENTION_SECONDS
from kube_resize_exporter.resources.amounts import NOTHING, Amounts
from kube_resize_exporter.resources.requests import Formula
from kube_resize_exporter.resources.shape import Shape


class TrackedPod(msgspec.Struct, frozen=True, gc=False):
    """All that we keep of a pod with no resize outstanding."""

    namespace: str
    node: str
    shape: Shape


@dataclass(frozen=True, slots=True)
class NamespaceRequests:
    desired: Amounts
    actual: Amounts
    effective: Amounts


@dataclass(slots=True)
class _Namespace:
    pods: int = 0
    emptied_at: float = 0
    desired: Amounts = NOTHING
    actual: Amounts = NOTHING
    sum_of_maxima: Amounts = NOTHING
    max_of_sums: Amounts = NOTHING


class Totals:
    def __init__(self) -> None:
        self._namespaces: dict[str, _Namespace] = {}
        self.held_by_node: dict[str, Amounts] = {}

    def add(self, pod: TrackedPod) -> None:
        namespace = self._namespaces.get(pod.namespace)
        if namespace is None:
            namespace = self._namespaces[pod.namespace] = _Namespace()
        requests = pod.shape.requests
        namespace.pods += 1
        namespace.desired += requests.desired
        namespace.actual += requests.actual
        namespace.sum_of_maxima += requests.sum_of_maxima
        namespace.max_of_sums += requests.max_of_sums
        self.held_by_node[pod.node] = self.held_by_node.get(pod.node, NOTHING) + requests.held

    def remove(self, pod: TrackedPod, now: float) -> None:
        namespace, requests = self._namespaces[pod.namespace], pod.shape.requests
        namespace.pods -= 1
        namespace.emptied_at = now
        namespace.desired -= requests.desired
        namespace.actual -= requests.actual
        namespace.sum_of_maxima -= requests.sum_of_maxima
        namespace.max_of_sums -= requests.max_of_sums
        held = self.held_by_node.pop(pod.node, NOTHING) - requests.held
        if held != NOTHING:
            self.held_by_node[pod.node] = held

    def expire(self, now: float) -> list[str]:
        """Forgets the namespaces that have long been empty, and names them."""
        gone = [
            name
            for name, namespace in self._namespaces.items()
            if not namespace.pods and namespace.emptied_at < now - RETENTION_SECONDS
        ]
        for name in gone:
            del self._namespaces[name]
        return gone

    def by_namespace(self, formula: Formula) -> dict[str, NamespaceRequests]:
        return {
            name: NamespaceRequests(
                sums.desired,
                sums.actual,
                sums.sum_of_maxima if formula is Formula.SUM_OF_MAXIMA else sums.max_of_sums,
            )
            for name, sums in self._namespaces.items()
        }
