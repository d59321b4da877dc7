"""Words the resizes that the kubelet reported as done, and that did not take effect."""

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.report.explain import AboutPod, describe
from kube_resize_exporter.resize.observation import PodObservation
from kube_resize_exporter.resources.quantity import in_units
from kube_resize_exporter.vocabulary import NOT_EFFECTIVE, Resource


class LimitGap(AboutPod, frozen=True, kw_only=True):
    """One entry of `limit_gaps` in the JSON. Its field names are a public interface."""

    gap: dict[Resource, float]
    changes: list[str]
    why: str
    next_step: str


def explain_limit_gaps(snapshot: Snapshot) -> list[LimitGap]:
    return [_explain(seen, snapshot) for seen in snapshot.limit_gaps]


def _explain(seen: PodObservation, snapshot: Snapshot) -> LimitGap:
    limits = seen.shape.limits_left_behind
    return LimitGap(
        **seen.ref.identity,
        labels=snapshot.labels_of(seen.ref),
        gap={limit.resource: in_units(limit.resource, limit.growth) for limit in limits},
        changes=describe(limits),
        why=NOT_EFFECTIVE.why,
        next_step=NOT_EFFECTIVE.remedy,
    )
