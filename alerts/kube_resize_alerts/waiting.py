"""Alerts on a pod whose resize has waited too long: one for each state."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kube_resize_alerts import template
from kube_resize_alerts.alert import Alert
from kube_resize_alerts.tuning import Duration, Knobs, TimeTuning
from kube_resize_exporter.metrics.catalogue import (
    POD_LABELS,
    POD_REQUESTED_TIMESTAMP,
    POD_STATE_TIMESTAMP,
)
from kube_resize_exporter.metrics.promql import Queries

# An old resize is `proposed` on each new patch and `in_progress` as it lands. Neither is news.
SETTLE_SECONDS = 60
RECENTLY = "[5m]"


@dataclass(kw_only=True)
class Waiting(Alert):
    name: str
    summary: str
    defaults: TimeTuning
    state: str
    predicament: str
    remedies: Mapping[str, str] = field(default_factory=dict)
    other_remedy: str
    # Each patch knocks a pod out of some states for seconds, so that they recur but never last.
    recurs: bool = False

    def expr(self, queries: Queries, knobs: Knobs) -> str:
        entered = queries.select(POD_STATE_TIMESTAMP, state=self.state)
        settled = f"{queries.elapsed(entered)} >= {SETTLE_SECONDS}"
        if self.recurs:
            settled += f" or changes({entered}{RECENTLY}) > 1"

        # Once firing, any age will do: after a restart, the exporter may not know the true one.
        pod = queries.labels(*POD_LABELS)
        firing = f'group by ({pod}) (ALERTS{{alertname="{self.name}", alertstate="firing"}})'
        outstanding = f"group by ({pod}) ({queries.select(POD_REQUESTED_TIMESTAMP)})"
        threshold = f"0 * {firing} or {knobs['threshold']} * {outstanding}"
        return f"{queries.age(settled)} > ({threshold})"

    def description(self, queries: Queries, knobs: Knobs) -> str:
        queries = template.in_own_cluster(queries)
        entered = queries.select(POD_STATE_TIMESTAMP, state=self.state, **template.own("uid"))
        # Counted from zero, the time elapsed is highest for the replica with the newest data.
        freshness = queries.elapsed(f"0 * {entered}")
        if self.recurs:
            freshness += f" or 0 * last_over_time({entered}{RECENTLY})"
        return (
            template.look_up(freshness, "cause")
            + f"Pod {template.POD} has waited {template.DURATION} for a resize {self.predicament}. "
            + "Cause: {{ $cause }}."
            + template.choose("cause", self.remedies, self.other_remedy)
        )


DEFERRED = Waiting(
    name="KubePodResizeDeferred",
    summary="Pod resize is waiting for room on its node.",
    defaults=TimeTuning(threshold=Duration("15m")),
    state="deferred",
    recurs=True,
    predicament="that the kubelet has deferred",
    remedies={
        "insufficient_cpu": "Free CPU requests on the node, ask for less, or move the pod.",
        "insufficient_memory": "Free memory requests on the node, ask for less, or move the pod.",
        "node_pressure": "Relieve the node's pressure condition, or move the pod.",
    },
    other_remedy="Read the pod's PodResizePending condition.",
)
INFEASIBLE = Waiting(
    name="KubePodResizeInfeasible",
    summary="Pod resize cannot be done on its node.",
    defaults=TimeTuning(threshold=Duration("5m")),
    state="infeasible",
    recurs=True,
    predicament="that the kubelet finds infeasible",
    remedies={
        "exceeds_node_cpu": "Ask for less CPU, or recreate the pod on a larger node.",
        "exceeds_node_memory": "Ask for less memory, or recreate the pod on a larger node.",
        "cpu_manager_static": "The node pins CPUs: recreate the pod at its new size.",
        "memory_manager_static": "The node pins memory: recreate the pod at its new size.",
        "swap": "The container can swap: recreate the pod at its new size.",
        "unsupported": "This pod or node cannot resize in place: recreate the pod at its new size.",
    },
    other_remedy="Read the pod's PodResizePending condition.",
)
FAILING = Waiting(
    name="KubePodResizeFailing",
    summary="Kubelet keeps failing to apply a pod resize.",
    defaults=TimeTuning(threshold=Duration("10m")),
    state="error",
    recurs=True,
    predicament="that the kubelet fails to apply",
    remedies={
        "memory_usage_above_limit": "Raise the new memory limit, or have the pod use less.",
    },
    other_remedy="Read the pod's PodResizeInProgress condition.",
)
STUCK = Waiting(
    name="KubePodResizeStuck",
    summary="Pod resize was admitted and has not finished.",
    defaults=TimeTuning(threshold=Duration("30m")),
    state="in_progress",
    predicament="that is still in progress",
    remedies={"fractional_bytes": "Resize to a whole number of bytes, such as 103Mi for 0.1Gi."},
    other_remedy="Check the kubelet and the container runtime on the node.",
)
UNACKNOWLEDGED = Waiting(
    name="KubePodResizeUnacknowledged",
    summary="Kubelet has not answered a pod resize.",
    defaults=TimeTuning(threshold=Duration("5m")),
    state="proposed",
    predicament="that the kubelet has not answered",
    other_remedy="Check that the node is Ready and its kubelet is running.",
)
