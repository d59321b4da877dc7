"""All that a snapshot has to say about pods: the JSON's body, and the table's rows."""

from collections.abc import Sequence

import msgspec

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.report.explain import Explanation, explain_all, timestamp
from kube_resize_exporter.report.kubectl import KUBECTL
from kube_resize_exporter.report.limit_gaps import LimitGap, explain_limit_gaps
from kube_resize_exporter.report.plan import NodeNeed, needs_in
from kube_resize_exporter.report.refusals import Refused, explain_refusals
from kube_resize_exporter.vocabulary import State


class Findings(msgspec.Struct, frozen=True, kw_only=True):
    """Its field names are a public interface."""

    time: str
    stale: bool | msgspec.UnsetType = msgspec.UNSET  # Only a watch can be.
    resizes: list[Explanation]
    limit_gaps: list[LimitGap]
    refusals: list[Refused]
    nodes: Sequence[NodeNeed]  # Those on which one of `resizes` is deferred.


def findings_in(
    snapshot: Snapshot, namespace: str = "", state: str = "", kubectl: str = KUBECTL
) -> Findings:
    resizes = explain_all(snapshot, namespace, state, kubectl)
    return Findings(
        time=timestamp(snapshot.time),
        resizes=resizes,
        limit_gaps=[] if state else explain_limit_gaps(snapshot, namespace),
        refusals=[] if state else explain_refusals(snapshot, namespace),
        nodes=needs_in(snapshot, {r.node for r in resizes if State.DEFERRED in r.states}),
    )


def as_served(snapshot: Snapshot, namespace: str, state: str) -> bytes:
    stale = any(watch.resource == "pods" for watch in snapshot.stale)
    findings = findings_in(snapshot, namespace, state)
    return msgspec.json.encode(msgspec.structs.replace(findings, stale=stale))
