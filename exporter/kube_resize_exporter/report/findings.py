"""All that a snapshot has to say about pods: the JSON's body, and the table's rows."""

from collections.abc import Sequence

import msgspec

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.report.explain import Explanation, explain, in_state, timestamp
from kube_resize_exporter.report.kubectl import KUBECTL
from kube_resize_exporter.report.limit_gaps import LimitGap, explain_limit_gaps
from kube_resize_exporter.report.plan import NodeNeed, needs_in
from kube_resize_exporter.report.refusals import Refused, explain_refusals
from kube_resize_exporter.report.selection import Selection
from kube_resize_exporter.text import one_by_one


class Findings(msgspec.Struct, frozen=True, kw_only=True):
    """Its field names are a public interface."""

    time: str
    resizes: list[Explanation]
    limit_gaps: list[LimitGap]
    refusals: list[Refused]
    nodes: Sequence[NodeNeed]  # Those on which one of `resizes` is deferred.


def findings_in(snapshot: Snapshot, kubectl: str = KUBECTL) -> Findings:
    resizes = [explain(pod, snapshot, kubectl) for pod in snapshot.outstanding]
    return Findings(
        time=timestamp(snapshot.time),
        resizes=resizes,
        limit_gaps=explain_limit_gaps(snapshot),
        refusals=explain_refusals(snapshot),
        nodes=needs_in(snapshot, snapshot.outstanding),
    )


def as_served(snapshot: Snapshot, selection: Selection, state: str) -> bytes:
    """The fields of Findings, and `stale`, which only a watch can be."""
    selected = selection.narrow(snapshot)
    pods = in_state(selected, state)
    return msgspec.json.encode(
        {
            "time": timestamp(snapshot.time),
            "stale": snapshot.pods_are_stale,
            "resizes": one_by_one(explain(pod, snapshot) for pod in pods),
            "limit_gaps": [] if state else explain_limit_gaps(selected),
            "refusals": [] if state else explain_refusals(selected),
            "nodes": needs_in(snapshot, pods),
        }
    )
