"""Counts the API server's refusals, which arrive twice, late and out of order."""

from collections import Counter
from collections.abc import Container
from dataclasses import dataclass

from kube_resize_exporter.cluster.recent import RETENTION_SECONDS, Recent
from kube_resize_exporter.resize.refusal import Refusal
from kube_resize_exporter.vocabulary import RefusalCause

_REMEMBERED_REQUESTS = 20_000
# Namespaces where we track no pod: another shard's, or any that a stranger cares to name.
_MAX_OTHER_NAMESPACES = 500


@dataclass(frozen=True)
class RefusalCounts:
    by_namespace: dict[str, Counter[RefusalCause]]
    by_pod: list[Refusal]
    by_workload: list[Refusal]


class Refusals:
    def __init__(self, capacity: int, namespaces: Container[str]) -> None:
        self._namespaces = namespaces
        self._requests: Recent[int, bool] = Recent(_REMEMBERED_REQUESTS)
        self._counts: dict[str, Counter[RefusalCause]] = {}
        self._counted_at: dict[str, float] = {}
        self._others: set[str] = set()
        self._by_pod: Recent[tuple[str, ...], Refusal] = Recent(capacity)
        self._by_workload: Recent[tuple[str, ...], Refusal] = Recent(capacity)

    def count(self, refusal: Refusal, now: float) -> bool:
        """False if it was counted before."""
        if self._requests.get(refusal.request):
            return False
        self._requests.put(refusal.request, True, now, routine=_is_anyones(refusal))
        namespace = refusal.namespace
        if namespace not in self._namespaces and namespace not in self._counts:
            namespace = namespace if len(self._others) < _MAX_OTHER_NAMESPACES else ""
            self._others.add(namespace)
        self._counts.setdefault(namespace, Counter())[refusal.cause] += 1
        self._counted_at[namespace] = now
        _keep_latest(self._by_pod, (refusal.namespace, refusal.pod), refusal, now)
        return True

    def attribute(self, refusal: Refusal, now: float) -> None:
        """Takes a counted refusal again, once its workload has been looked up."""
        workload = (refusal.namespace, refusal.workload_type, refusal.workload)
        _keep_latest(self._by_workload, (*workload, refusal.cause, refusal.initiator), refusal, now)
        _keep_latest(self._by_pod, (refusal.namespace, refusal.pod), refusal, now)

    def expire(self, now: float) -> None:
        self._by_pod.expire(now)
        self._by_workload.expire(now)
        for namespace, time in list(self._counted_at.items()):
            if time < now - RETENTION_SECONDS and namespace not in self._namespaces:
                del self._counts[namespace], self._counted_at[namespace]
        self._others = {name for name in self._counts if name not in self._namespaces}

    def counts(self) -> RefusalCounts:
        return RefusalCounts(
            by_namespace={name: counted.copy() for name, counted in self._counts.items()},
            by_pod=self._by_pod.values(),
            by_workload=self._by_workload.values(),
        )


def _keep_latest(
    kept: Recent[tuple[str, ...], Refusal], key: tuple[str, ...], refusal: Refusal, now: float
) -> None:
    if (latest := kept.get(key)) is None or latest.time <= refusal.time:
        kept.put(key, refusal, now, routine=_is_anyones(refusal))


def _is_anyones(refusal: Refusal) -> bool:
    """It takes no permission to be forbidden, so these must not crowd out the other causes."""
    return refusal.cause is RefusalCause.FORBIDDEN
