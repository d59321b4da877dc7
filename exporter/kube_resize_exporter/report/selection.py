"""Which pods a view or a request is about."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.resize.observation import PodRef
from kube_resize_exporter.resize.refusal import Refusal


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Names match whole, and each word of `q` anywhere."""

    namespace: str = ""
    pod: str = ""
    workload: str = ""
    workload_type: str = ""
    node: str = ""
    q: str = ""

    def has(self, pod: PodRef | Refusal, snapshot: Snapshot) -> bool:
        node = pod.node if isinstance(pod, PodRef) else ""
        if not (
            self.namespace in ("", pod.namespace)
            and self.pod in ("", pod.pod)
            and self.workload in ("", pod.workload)
            and self.workload_type in ("", pod.workload_type)
            and self.node in ("", node)
        ):
            return False
        if not self.q:
            return True
        labels = " ".join(map("=".join, snapshot.labels_of(pod).items()))
        text = f"{pod.namespace}/{pod.pod} {pod.workload_type}/{pod.workload} {node} {labels}"
        return all(map(text.lower().__contains__, self._words))

    def narrow(self, snapshot: Snapshot) -> Snapshot:
        """Reports on these pods alone."""
        if not any(getattr(self, name) for name in PARAMETERS):
            return snapshot  # With all that it has worked out.
        seen = {key: episode.seen for key, episode in snapshot.episodes.items()}
        seen |= snapshot.not_effective
        narrowed = snapshot.among({key for key in seen if self.has(seen[key].ref, snapshot)})
        if not (refusals := snapshot.refusals):
            return narrowed
        latest = [refusal for refusal in refusals.by_pod if self.has(refusal, snapshot)]
        return replace(narrowed, refusals=replace(refusals, by_pod=latest))

    @cached_property
    def _words(self) -> set[str]:
        return set(self.q.lower().split())


PARAMETERS = tuple(field.name for field in fields(Selection))
