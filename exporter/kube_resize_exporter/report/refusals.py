"""Words the resizes that the API server refused."""

import msgspec

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.report.explain import timestamp
from kube_resize_exporter.vocabulary import REFUSALS, RefusalCause


class Refused(msgspec.Struct, frozen=True, gc=False, kw_only=True):
    """One entry of `refusals` in the JSON. Its field names are a public interface."""

    namespace: str
    pod: str
    workload_type: str
    workload: str
    labels: dict[str, str]
    cause: RefusalCause
    initiator: str
    time: str
    age_seconds: int
    why: str
    next_step: str
    message: str


def explain_refusals(snapshot: Snapshot) -> list[Refused]:
    """Each pod's latest, newest first."""
    latest = snapshot.refusals.by_pod if snapshot.refusals else []
    return [
        Refused(
            namespace=refusal.namespace,
            pod=refusal.pod,
            workload_type=refusal.workload_type,
            workload=refusal.workload,
            labels=snapshot.labels_of(refusal),
            cause=refusal.cause,
            initiator=refusal.initiator,
            time=timestamp(refusal.time),
            age_seconds=int(max(snapshot.time - refusal.time, 0)),
            why=REFUSALS[refusal.cause].why,
            next_step=REFUSALS[refusal.cause].remedy,
            message=refusal.message,
        )
        for refusal in sorted(latest, key=lambda refusal: -refusal.time)
    ]
