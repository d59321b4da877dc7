"""Alerts on the exporter itself, for when the silence of the others cannot be trusted."""

from kube_resize_alerts import template
from kube_resize_alerts.alert import Alert
from kube_resize_alerts.tuning import CountTuning, Duration, Parameters, TimeTuning, Tuning
from kube_resize_exporter.metrics.catalogue import (
    LAST_CONTACT,
    OMITTED_PODS,
    TOTAL_SHARDS,
    WATCH_UP,
)
from kube_resize_exporter.metrics.promql import Queries


class Down(Alert):
    name = "KubeResizeExporterDown"
    summary = "No resize exporter can be scraped."
    defaults = Tuning(for_=Duration("10m"))

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        up = f"up{{{queries.job_selector}}}"
        cluster = queries.labels()
        # absent() alone would be silent while any other cluster has an exporter.
        seen = self.source(queries, parameters)
        return f"group by ({cluster}) ({seen}) unless on ({cluster}) {up} == 1 or absent({seen})"

    def source(self, queries: Queries, parameters: Parameters) -> str:
        return f"max_over_time(up{{{queries.job_selector}}}[1d])"

    def description(self, queries: Queries, parameters: Parameters) -> str:
        return (
            "Prometheus cannot scrape any replica of kube-resize-exporter, so no stuck resize "
            "will raise an alert. Check its pods, their logs and the scrape target."
        )


class Stale(Alert):
    name = "KubeResizeExporterStale"
    summary = "Resize exporter has lost touch with the API server."
    defaults = TimeTuning(threshold=Duration("10m"), for_=Duration("5m"))
    metric = LAST_CONTACT
    about = ("shard", "instance")

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        contact = queries.select(LAST_CONTACT, resource="pods")
        silence = f"time() - max by ({queries.labels('shard', 'instance')}) ({contact})"
        failing = f"on ({queries.labels('instance')}) {queries.select(WATCH_UP)} == 0"
        return f"{silence} > {parameters['threshold']} or {silence} and {failing}"

    def description(self, queries: Queries, parameters: Parameters) -> str:
        watches = template.in_own_cluster(queries).select(WATCH_UP, **template.own("instance"))
        return (
            "Exporter {{ $labels.instance }} (shard {{ $labels.shard }}) last heard about pods "
            f"{template.DURATION} ago.\n"
            f"{{{{- range {template.query(f'{watches} == 0')} }}}} "
            "Its watch of {{ .Labels.resource }}"
            "{{ with .Labels.watched_namespace }} in {{ . }}{{ end }} is failing.{{ end }} "
            "Its log has the reason."
        )


class ShardsMissing(Alert):
    name = "KubeResizeExporterShardsMissing"
    summary = "Some shards of the resize exporter cannot be scraped."
    defaults = CountTuning(threshold=0, for_=Duration("10m"))
    metric = TOTAL_SHARDS

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        return f"{queries.missing_shards()} > {parameters['threshold']}"

    def description(self, queries: Queries, parameters: Parameters) -> str:
        return (
            "No replica answers for {{ $value }} of the exporter's shards. Pods on their nodes "
            "raise no alerts, and totals are too low. Check the exporter's pods."
        )


class Truncated(Alert):
    name = "KubeResizeExporterTruncated"
    summary = "Resize exporter leaves some resizing pods out of its per-pod series."
    defaults = CountTuning(threshold=0, for_=Duration("15m"))
    metric = OMITTED_PODS

    def expr(self, queries: Queries, parameters: Parameters) -> str:
        omitted = queries.total(OMITTED_PODS, queries.steady(queries.select(OMITTED_PODS)))
        return f"{omitted} > {parameters['threshold']}"

    def description(self, queries: Queries, parameters: Parameters) -> str:
        return (
            "The exporter omits the newest {{ $value }} of the pods with an outstanding resize, "
            "so they cannot raise alerts. Clear the backlog, or raise --max-detailed-pods."
        )
