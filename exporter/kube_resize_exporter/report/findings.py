"""All that a snapshot has to say about pods: the JSON's body, and the table's rows."""

from collections.abc import Sequence

import msgspec

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.report.explain import Explanation, explain, in_state, timestamp
from kube_resize_exporter.report.kubectl import KUBECTL
from kube_resize_exporter.report.limit_gaps import LimitGap, explain_limit_gaps
from kube_resize_exporter.report.plan import NodeNeed, needs_in
from kube_resize_exporter.report.refusals import Refused, explain_refusals
from kube_resize_exporter.report.selection import EVERY_POD, Selection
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
    snapshot: Snapshot, selection: Selection = EVERY_POD, state: str = "", kubectl: str = KUBECTL
) -> Findings:
    selected = selection.narrow(snapshot)
    resizes = [explain(pod, snapshot, kubectl) for pod in in_state(selected, state)]
    return Findings(
        time=timestamp(snapshot.time),
        resizes=resizes,
        limit_gaps=[] if state else explain_limit_gaps(selected),
        refusals=[] if state else explain_refusals(selected),
        nodes=needs_in(snapshot, {r.node for r in resizes if State.DEFERRED in r.states}),
    )


def as_served(snapshot: Snapshot, selection: Selection, state: str) -> bytes:
    findings = findings_in(snapshot, selection, state)
    return msgspec.json.encode(msgspec.structs.replace(findings, stale=snapshot.pods_are_stale))
