"""Panels that more than one dashboard shows."""

from collections.abc import Mapping
from dataclasses import replace

from grafanalib import core as grafana

from kube_resize_dashboards import style
from kube_resize_dashboards.navigation import Page
from kube_resize_dashboards.panels import graph, stat
from kube_resize_dashboards.queries import Health, PanelQueries, Where
from kube_resize_dashboards.style import ResourceStyle
from kube_resize_dashboards.tables import NONE_REPORTED, Label, MaskedLabel, Value, table
from kube_resize_exporter.metrics import catalogue
from kube_resize_exporter.metrics.catalogue import Metric
from kube_resize_exporter.metrics.promql import MAX_REPLICA_LAG_SECONDS
from kube_resize_exporter.vocabulary import State

UNKNOWN = style.special("null", "Unknown")

_WORKLOAD_LABELS = ("namespace", "workload_type", "workload")

NAMESPACE = MaskedLabel("Namespace", "namespace")
POD = Label("Pod", "pod", min_width=230)
LINKED_POD = replace(POD, link=Page.WORKLOAD.row_link("This pod", *_WORKLOAD_LABELS, "pod"))
CONTAINER = Label("Container", "container")
WORKLOAD = (
    MaskedLabel(
        "Workload", "workload", link=Page.WORKLOAD.row_link("This workload", *_WORKLOAD_LABELS)
    ),
    MaskedLabel("Kind", "workload_type", width=110),
)
_NODE = Label("Node", "node", link=Page.CAPACITY.row_link("This node's headroom", "node"))
CAUSE = Label("Cause", "cause", width=215)


def exporter_health(queries: PanelQueries) -> grafana.Stat:
    words = {
        Health.CURRENT: ("Current", "green"),
        Health.PODS_OMITTED: ("Pods omitted", "orange"),
        Health.WATCH_FAILING: ("Watch failing", "orange"),
        Health.STALE: ("Stale", "red"),
        Health.SHARD_MISSING: ("Shard missing", "red"),
    }
    return stat(
        "Exporter",
        "Whether to trust this dashboard. **Pods omitted**: more pods are resizing than "
        "`--max-detailed-pods`, so lists of pods are incomplete. **Watch failing**: no replica of "
        "a shard can watch pods. **Stale**: none has heard from the API server for "
        f"{MAX_REPLICA_LAG_SECONDS // 60} minutes. **Shard missing**: none is being scraped.",
        queries.health(),
        mappings=[
            style.worded({health.value: word for health, word in words.items()}),
            style.special("null", "Missing", "red"),
        ],
    )


def stuck_pods(queries: PanelQueries, where: Where) -> grafana.Stat:
    failed = " or ".join(
        queries.select(catalogue.POD_STATE_TIMESTAMP, state=state, **where)
        for state in (State.INFEASIBLE, State.ERROR)
    )
    stuck = (
        f"{queries.age(**where)} > {style.VPA_DEFERRED_SECONDS} or {queries.age(failed, **where)}"
    )
    return stat(
        "Stuck pods",
        "Pods whose resize is infeasible, has failed, or has been outstanding for more than "
        f"{style.VPA_DEFERRED_SECONDS // 60} minutes. Unless the exporter is current, there may "
        "be more.",
        queries.or_zero(f"count by ({queries.labels()}) ({stuck})"),
        thresholds=style.thresholds(style.PLAIN, (1, "red")),
        mappings=[style.worded({0: ("Nothing stuck", "green")}), UNKNOWN],
    )


def oldest_age(queries: PanelQueries, where: Where) -> grafana.Stat:
    return stat(
        "Oldest resize",
        "The longest that a pod has been waiting for a resize, or zero if none is. Orange from 5 "
        "minutes and red from 1 hour: about the longest that VPA waits for a deferred and for an "
        "unfinished one.",
        queries.or_zero(f"max by ({queries.labels()}) ({queries.age(**where)})"),
        unit=style.SECONDS,
        thresholds=style.AGE_THRESHOLDS,
        mappings=[UNKNOWN],
    )


def outstanding_resizes(queries: PanelQueries, where: Where, *names: Label) -> grafana.Table:
    """`names` are the leading columns, which say whose resize it is."""
    states = queries.now(catalogue.POD_STATE_TIMESTAMP, **where)
    pod = queries.labels(*catalogue.POD_LABELS)
    age = f"0 * {states} + on ({pod}) group_left () {queries.age(**where)}"

    def shortfall(resource: ResourceStyle) -> Value:
        lacking = queries.now(catalogue.POD_SHORTFALL, resource=resource.label, **where)
        title = f"{resource.title} shortfall"
        return Value(title, f"max by ({pod}) ({lacking})", resource.unit, width=140)

    return table(
        "Outstanding resizes",
        "One row for each state of a pod, which can be in two. Age runs from the pod's first "
        "unmet request. The shortfall is what must be freed on the node for a deferred pod, or by "
        "how much an infeasible one exceeds it; it is blank where there is none or it is unknown.",
        [
            *names,
            _NODE,
            _state("State"),
            CAUSE,
            Value("Age", age, style.SECONDS, thresholds=style.AGE_THRESHOLDS, width=105),
            *map(shortfall, style.RESOURCES),
        ],
        sort_by="Age",
    )


def limit_gaps(queries: PanelQueries, where: Where, *names: Label) -> grafana.Table:
    def gap(resource: ResourceStyle) -> Value:
        gaps = queries.now(catalogue.POD_LIMIT_GAP, resource=resource.label, **where)
        by_pod = f"max by ({queries.labels(*catalogue.POD_LABELS)}) ({gaps})"
        title = f"{resource.title} limit short by"
        any_gap = style.thresholds(style.PLAIN, (0, "red"))
        return Value(title, by_pod, resource.unit, thresholds=any_gap, width=190)

    return table(
        "Resizes that did not take effect",
        "The kubelet reported success, but the pod's own cgroup allows this much less than the "
        "spec. It happens to a container that is resized while it is not running. Only Kubernetes "
        "1.36 and later show it. The runbook of KubePodResizeNotEffective has the remedy.",
        [*names, _NODE, *map(gap, style.RESOURCES)],
        sort_by="Pod",
        descending=False,
    )


def outcomes(queries: PanelQueries, title: str, where: Where, *names: Label) -> grafana.Table:
    labels = (*_WORKLOAD_LABELS, "outcome", "state", "cause")
    ended = queries.last_time(catalogue.WORKLOAD_FINISHED_TIMESTAMP, *labels, **where)
    return table(
        title,
        "When a resize of the workload last ended this way within the time range, and the state "
        "it was in. A pod that VPA evicted for its resize shows here after it is gone.",
        [
            *names,
            Label("Outcome", "outcome", mapping=style.colored(style.OUTCOME_COLORS), width=115),
            _state("Last state"),
            CAUSE,
            Value("Ended", ended, style.TIME_AGO),
        ],
        sort_by="Ended",
    )


def refused_resizes(queries: PanelQueries, where: Where, *names: Label) -> grafana.Table:
    labels = (*_WORKLOAD_LABELS, "cause", "initiator")
    refused = queries.last_time(catalogue.WORKLOAD_REFUSED_TIMESTAMP, *labels, **where)
    return table(
        "Refused resizes",
        "When the API server last refused to resize a pod of the workload within the time range. "
        "Such a request never reaches the pod, so it is neither outstanding nor stuck. Only an "
        "exporter that is sent audit events knows of it.",
        [
            *names,
            CAUSE,
            Label("Initiator", "initiator"),
            Value("Refused", refused, style.TIME_AGO),
        ],
        sort_by="Refused",
        no_value="None reported. Only an exporter with --audit reports any.",
    )


def requests(
    queries: PanelQueries,
    resource: ResourceStyle,
    about: str,
    stages: Mapping[str, Metric],
    where: Where,
) -> grafana.TimeSeries:
    """The sums of the `effective`, `desired` and `actual` stages."""
    # They are equal most of the time, so each must show through those drawn after it.
    looks: dict[str, style.Json] = {
        "effective": {"color": style.fixed(style.GREY), "custom.fillOpacity": 25},
        "actual": {"color": style.fixed("green")},
        "desired": {
            "color": style.fixed(style.CYAN),
            "custom.lineStyle": {"fill": "dash", "dash": [8, 8]},
        },
    }
    return graph(
        f"{resource.title} requests",
        f"{about} **desired** is the spec, **actual** what the containers run with, and "
        "**effective** what the scheduler reserves.",
        {name: queries.sum_now(stages[name], resource=resource.label, **where) for name in looks},
        unit=resource.unit,
        overrides=[style.override(name, look) for name, look in looks.items()],
        no_value=NONE_REPORTED,
    )


def _state(title: str) -> Label:
    return Label(title, "state", mapping=style.colored(style.STATE_COLORS), width=110)
