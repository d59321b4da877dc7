"""Alerts on what resizes cost: killed containers, evicted pods, idle capacity, refused requests."""

from kube_resize_alerts import template
from kube_resize_alerts.alert import Alert
from kube_resize_alerts.tuning import (
    CountTuning,
    Duration,
    Parameters,
    ShareTuning,
    TimeTuning,
    Tuning,
)
from kube_resize_exporter.metrics.catalogue import (
    CONTAINER_OOM_TIMESTAMP,
    NAMESPACE_EFFECTIVE_REQUESTS,
    NAMESPACE_REQUEST_GAP,
    POD_LABELS,
    POD_LIMIT_GAP,
    WORKLOAD_FINISHED_TIMESTAMP,
    Metric,
)
from kube_resize_exporter.metrics.promql import Queries
from kube_resize_exporter.vocabulary import NOT_EFFECTIVE, Direction, Outcome, Resource

WORKLOAD_LABELS = ("namespace", "workload_type", "workload")
EVENT_DEFAULTS = TimeTuning(threshold=Duration("15m"), keep_firing_for=Duration("0s"))


def _latest(timestamps: str, parameters: Parameters) -> str:
    """An event's time. A restarted exporter has forgotten it, but Prometheus has not."""
    return f"max_over_time({timestamps}[{parameters['threshold']}s])"


def _happened_lately(timestamps: str, by: str, parameters: Parameters) -> str:
    return f"time() - max by ({by}) ({_latest(timestamps, parameters)}) < {parameters['threshold']}"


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
    defaults = EVENT_DEFAULTS

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        kills = queries.select(CONTAINER_OOM_TIMESTAMP)
        return _happened_lately(kills, queries.labels(*POD_LABELS), parameters)

    def description(self, queries: Queries, parameters: Parameters) -> str:
        queries = template.in_own_cluster(queries)
        kills = queries.select(CONTAINER_OOM_TIMESTAMP, **template.own("uid"))
        return (
            template.look_up(_latest(kills, parameters), "container", "direction")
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
    defaults = EVENT_DEFAULTS

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        evictions = queries.select(WORKLOAD_FINISHED_TIMESTAMP, outcome=Outcome.EVICTED)
        return _happened_lately(evictions, queries.labels(*WORKLOAD_LABELS), parameters)

    def description(self, queries: Queries, parameters: Parameters) -> str:
        evictions = template.in_own_cluster(queries).select(
            WORKLOAD_FINISHED_TIMESTAMP, outcome=Outcome.EVICTED, **template.own(*WORKLOAD_LABELS)
        )
        return (
            template.look_up(_latest(evictions, parameters), "state", "cause")
            + "A pod of {{ $labels.workload_type }} {{ $labels.namespace }}/{{ $labels.workload }} "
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


class Rejected(Alert):
    name = "KubeResizesRejected"
    summary = "API server keeps refusing pod resizes."
    # `for` is longer than the window, so that one burst of refusals stays quiet.
    defaults = CountTuning(threshold=3, for_=Duration("15m"))
    window = "10m"

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        return f"{self._refusals(queries)} > {parameters['threshold']}"

    def description(self, queries: Queries, parameters: Parameters) -> str:
        return (
            template.look_up(self._refusals(template.in_own_cluster(queries), "code"), "code")
            + 'The API server refused about {{ printf "%.0f" $value }} pod resizes in the last '
            + f"{self.window}, most with HTTP {{{{ $code }}}}."
            + template.choose(
                "code",
                {"403": "They exceed the node or a quota, or break an admission policy."},
                "They ask for a change that cannot be made in place.",
            )
            + " The audit log names the pods."
        )

    def _refusals(self, queries: Queries, *by: str) -> str:
        # API servers are not replicas of one count: each counts the requests that it served.
        increase = f"increase({queries.refused_resizes()}[{self.window}])"
        return f"sum by ({queries.labels(*by)}) ({increase})"
