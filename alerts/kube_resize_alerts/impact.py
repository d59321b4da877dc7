"""Alerts on what resizes cost: killed containers, evicted pods, idle capacity."""

from kube_resize_alerts import events, template
from kube_resize_alerts.alert import Alert
from kube_resize_alerts.tuning import Duration, Parameters, ShareTuning, Tuning
from kube_resize_exporter.metrics.catalogue import (
    CONTAINER_OOM_TIMESTAMP,
    NAMESPACE_EFFECTIVE_REQUESTS,
    NAMESPACE_REQUEST_GAP,
    POD_LABELS,
    POD_LIMIT_GAP,
    WORKLOAD_FINISHED_TIMESTAMP,
    WORKLOAD_LABELS,
    Metric,
)
from kube_resize_exporter.metrics.promql import Queries
from kube_resize_exporter.vocabulary import NOT_EFFECTIVE, Direction, Outcome, Resource


class NotEffective(Alert):
    name = "KubePodResizeNotEffective"
    summary = "Pod resize was reported as done, but the old limit still applies."
    # Longer than frozen data counts as fresh, so that a brief gap stays quiet even then.
    defaults = Tuning(for_=Duration("15m"))

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        gaps = queries.latest(queries.select(POD_LIMIT_GAP))
        return f"group by ({queries.labels(*POD_LABELS)}) ({gaps})"

    def description(self, queries: Queries, parameters: Parameters) -> str:
        queries = template.in_own_cluster(queries)
        gaps = queries.latest(queries.select(POD_LIMIT_GAP, **template.own("uid")))
        each = template.query(f"max by (resource) ({gaps})")
        return (
            f"The cgroup of pod {template.POD} allows\n"
            f'{{{{- range $index, $_ := {each} | sortByLabel "resource" }}}}\n'
            "{{- if $index }} and{{ end }}\n"
            '{{- if eq .Labels.resource "cpu" }} {{ humanize .Value }} less CPU\n'
            "{{- else }} {{ humanize1024 .Value }} less memory{{ end }}\n"
            "{{- end }} than its spec does. "
            f"{NOT_EFFECTIVE.remedy}"
        )


class OomKilledAfterResize(Alert):
    name = "KubePodOOMKilledAfterResize"
    summary = "Container was OOM-killed after its memory limit was resized."
    defaults = events.DEFAULTS

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        kills = queries.select(CONTAINER_OOM_TIMESTAMP)
        return events.lately(kills, queries.labels(*POD_LABELS), parameters)

    def description(self, queries: Queries, parameters: Parameters) -> str:
        queries = template.in_own_cluster(queries)
        kills = queries.select(CONTAINER_OOM_TIMESTAMP, **template.own("uid"))
        return (
            template.look_up(events.latest(kills, parameters), "container", "direction")
            + f"Container {{{{ $container }}}} of pod {template.POD} was OOM-killed "
            + f"{template.DURATION} ago, after a memory limit {{{{ $direction }}}}."
            + template.choose(
                "direction",
                {Direction.DECREASE: "Raise the limit again."},
                "If it was not running when it was resized, the old limit still applies: resize "
                "it again while it runs. Otherwise raise the limit further.",
            )
        )


class EndInEviction(Alert):
    name = "KubeResizesEndInEviction"
    summary = "Pod was evicted before its resize finished."
    defaults = events.DEFAULTS

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        evictions = queries.select(WORKLOAD_FINISHED_TIMESTAMP, outcome=Outcome.EVICTED)
        return events.lately(evictions, queries.labels(*WORKLOAD_LABELS), parameters)

    def description(self, queries: Queries, parameters: Parameters) -> str:
        evictions = template.in_own_cluster(queries).select(
            WORKLOAD_FINISHED_TIMESTAMP, outcome=Outcome.EVICTED, **template.own(*WORKLOAD_LABELS)
        )
        return (
            template.look_up(events.latest(evictions, parameters), "state", "cause")
            + f"A pod of {template.WORKLOAD} "
            + f"was evicted {template.DURATION} ago, with its resize in state {{{{ $state }}}}. "
            + "Cause: {{ $cause }}. Remove that cause, or the next resize may end the same way."
        )


class CapacityHeld(Alert):
    name = "KubeResizeCapacityHeld"
    summary = "Unfinished shrinks hold capacity that nobody asks for."
    defaults = ShareTuning(
        threshold=0.1, min_cores=1.0, min_gibibytes=1.0, severity="info", for_=Duration("1h")
    )

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        def total(metric: Metric, **where: str) -> str:
            series = queries.steady(queries.select(metric, **where))
            return queries.total(metric, series, "namespace", "resource")

        cpu = total(NAMESPACE_REQUEST_GAP, direction="over", resource=Resource.CPU)
        memory = total(NAMESPACE_REQUEST_GAP, direction="over", resource=Resource.MEMORY)
        held = (
            f"{cpu} >= {parameters['minCores']} or {memory} >= {parameters['minGibibytes']} * 2^30"
        )
        return f"({held}) / {total(NAMESPACE_EFFECTIVE_REQUESTS)} > {parameters['threshold']}"

    def description(self, queries: Queries, parameters: Parameters) -> str:
        return (
            "Unfinished shrinks hold {{ $value | humanizePercentage }} of the "
            "{{ $labels.resource }} that the scheduler reserves for namespace "
            "{{ $labels.namespace }}. `resize-exporter status -n {{ $labels.namespace }}` "
            "says what each is waiting for."
        )
