"""Puts the team on a table's rows, from the Kubernetes labels that the exporter publishes."""

from dataclasses import replace

from kube_resize_dashboards.queries import RANGE, PanelQueries
from kube_resize_exporter.metrics import catalogue
from kube_resize_exporter.metrics.catalogue import Metric
from kube_resize_exporter.metrics.promql import Match

NO_TEAM = "(no team)"


def with_team(queries: PanelQueries, expr: str, *owners: Metric) -> str:
    """Every series of `expr`, with the team of the first of `owners` that names one."""
    label = queries.owner_label
    joined = [
        f"({expr}) * on ({_key(queries, owner)}) group_left ({label}) {_teams(queries, owner)}"
        for owner in owners
    ]
    unowned = f'label_replace({expr}, "{label}", "{NO_TEAM}", "", "")'
    return f" or ignoring ({label}) ".join([*joined, unowned])


def by_team(queries: PanelQueries, by_namespace: str) -> str:
    owned = with_team(queries, by_namespace, catalogue.NAMESPACE_OWNER)
    return f"sum by ({queries.labels(queries.owner_label)}) ({owned})"


def _teams(queries: PanelQueries, owner: Metric) -> str:
    """One team each, as a join needs: today's, or else the one seen most in the time range."""
    label, key = queries.owner_label, _key(queries, owner)
    named = queries.select(replace(owner, labels=(label,)), **{label: Match("!=", "")})
    weight = f"Inf * {named} or count_over_time({named}[{RANGE}])"
    return f"group by ({key}, {label}) (topk by ({key}) (1, {weight}))"


def _key(queries: PanelQueries, owner: Metric) -> str:
    return queries.labels(*(label for label in owner.labels if label != "shard"))
