"""Alerts on a pod whose resize has waited too long: one for each state."""

from dataclasses import dataclass

from kube_resize_alerts import template
from kube_resize_alerts.alert import Alert
from kube_resize_alerts.tuning import Duration, Parameters, TimeTuning
from kube_resize_exporter.metrics.catalogue import (
    POD_LABELS,
    POD_REQUESTED_TIMESTAMP,
    POD_STATE_TIMESTAMP,
)
from kube_resize_exporter.metrics.promql import Queries
from kube_resize_exporter.vocabulary import CAUSES, State

# An old resize is `proposed` on each new patch and `in_progress` as it lands. Neither is news.
SETTLE_SECONDS = 60
RECENTLY = "[5m]"


@dataclass(kw_only=True)
class Waiting(Alert):
    name: str
    summary: str
    defaults: TimeTuning
    state: State
    situation: str
    # Each patch knocks a pod out of some states for seconds, so that they recur but never last.
    recurs: bool = False

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        entered = queries.select(POD_STATE_TIMESTAMP, state=self.state)
        settled = f"{queries.elapsed(entered)} >= {SETTLE_SECONDS}"
        if self.recurs:
            settled += f" or changes({entered}{RECENTLY}) > 1"

        # Once firing, any age will do: after a restart, the exporter may not know the true one.
        pod = queries.labels(*POD_LABELS)
        firing = f'group by ({pod}) (ALERTS{{alertname="{self.name}", alertstate="firing"}})'
        outstanding = f"group by ({pod}) ({queries.select(POD_REQUESTED_TIMESTAMP)})"
        threshold = f"0 * {firing} or {parameters['threshold']} * {outstanding}"
        return f"{queries.age(settled)} > ({threshold})"

    def description(self, queries: Queries, parameters: Parameters) -> str:
        queries = template.in_own_cluster(queries)
        entered = queries.select(POD_STATE_TIMESTAMP, state=self.state, **template.own("uid"))
        # Counted from zero, the time elapsed is highest for the replica with the newest data.
        freshness = queries.elapsed(f"0 * {entered}")
        if self.recurs:
            freshness += f" or 0 * last_over_time({entered}{RECENTLY})"
        remedies = {
            cause.value: advice.next_step(template.NODE)
            for cause, advice in CAUSES[self.state].items()
        }
        _, most_general = remedies.popitem()
        return (
            template.look_up(freshness, "cause")
            + f"Pod {template.POD} has waited {template.DURATION} for a resize {self.situation}. "
            + "Cause: {{ $cause }}."
            + template.choose("cause", remedies, most_general)
        )


DEFERRED = Waiting(
    name="KubePodResizeDeferred",
    summary="Pod resize is waiting for room on its node.",
    defaults=TimeTuning(threshold=Duration("15m")),
    state=State.DEFERRED,
    recurs=True,
    situation="that the kubelet has deferred",
)
INFEASIBLE = Waiting(
    name="KubePodResizeInfeasible",
    summary="Pod resize cannot be done on its node.",
    defaults=TimeTuning(threshold=Duration("5m")),
    state=State.INFEASIBLE,
    recurs=True,
    situation="that the kubelet finds infeasible",
)
FAILING = Waiting(
    name="KubePodResizeFailing",
    summary="Kubelet keeps failing to apply a pod resize.",
    defaults=TimeTuning(threshold=Duration("10m")),
    state=State.ERROR,
    recurs=True,
    situation="that the kubelet fails to apply",
)
STUCK = Waiting(
    name="KubePodResizeStuck",
    summary="Pod resize was admitted and has not finished.",
    defaults=TimeTuning(threshold=Duration("30m")),
    state=State.IN_PROGRESS,
    situation="that is still in progress",
)
UNACKNOWLEDGED = Waiting(
    name="KubePodResizeUnacknowledged",
    summary="Kubelet has not answered a pod resize.",
    defaults=TimeTuning(threshold=Duration("5m")),
    state=State.PROPOSED,
    situation="that the kubelet has not answered",
)
