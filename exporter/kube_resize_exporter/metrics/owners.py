"""The series that rules join to find who owns a workload."""

from collections.abc import Iterator

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.metrics.catalogue import NAMESPACE_OWNER, WORKLOAD_OWNER
from kube_resize_exporter.metrics.families import Families
from kube_resize_exporter.resize.observation import PodRef
from kube_resize_exporter.resize.refusal import Refusal


def add_owners(out: Families, snapshot: Snapshot, shard: str) -> None:
    if snapshot.settings.pod_labels:
        latest = {(p.namespace, p.workload_type, p.workload): p.labels for p in _named(snapshot)}
        for (namespace, kind, name), labels in latest.items():
            workload = {"namespace": namespace, "workload_type": kind, "workload": name}
            out.add_object_labels(WORKLOAD_OWNER, labels, shard=shard, **workload)
    if snapshot.settings.namespace_labels:
        refused = snapshot.refusals.by_namespace if snapshot.refusals else ()
        for namespace in sorted(
            {*snapshot.namespaces, *refused} & snapshot.namespace_labels.keys()
        ):
            labels = snapshot.namespace_labels[namespace]
            out.add_object_labels(NAMESPACE_OWNER, labels, shard=shard, namespace=namespace)


def _named(snapshot: Snapshot) -> Iterator[PodRef | Refusal]:
    """Every pod that a series is about, ending with those whose labels are the most current."""
    counts, most = snapshot.counts, snapshot.settings.max_detailed_pods
    yield from (ref for ref, _ in counts.recent_resizes)
    past: list[tuple[float, PodRef | Refusal]] = [
        *((entry.time, entry.ref) for entry in counts.workload_endings),
        *((entry.time, entry.ref) for entry in counts.oom_kills),
        *(
            (each.time, each)
            for each in (snapshot.refusals.by_workload if snapshot.refusals else ())
        ),
    ]
    yield from (pod for _, pod in sorted(past, key=lambda entry: entry[0]))
    yield from (seen.ref for seen in snapshot.limit_gaps[:most])
    yield from (pod.ref for pod in snapshot.outstanding[:most])
