"""Pieces of the Go templates that Prometheus expands into an alert's description."""

import re
from collections.abc import Mapping
from dataclasses import replace
from textwrap import indent

from kube_resize_alerts.layout import INDENT, lay_out
from kube_resize_exporter.metrics.promql import Queries

NODE = "{{ $labels.node }}"
POD = (
    "{{ $labels.namespace }}/{{ $labels.pod }} "
    "({{ $labels.workload_type }} {{ $labels.workload }}, on node {{ $labels.node }})"
)
WORKLOAD = "{{ $labels.workload_type }} {{ $labels.namespace }}/{{ $labels.workload }}"
DURATION = "{{ $value | humanizeDuration }}"


def own(*labels: str) -> dict[str, str]:
    """Matchers that `query` fills with the alert's own values of these labels."""
    return {label: f"$labels.{label}" for label in labels}


def in_own_cluster(queries: Queries) -> Queries:
    cluster = f'{queries.cluster_label}="$labels.{queries.cluster_label}"'
    return replace(
        queries,
        job_selector=f"{queries.job_selector}, {cluster}",
        apiserver_selector=f"{queries.apiserver_selector}, {cluster}",
    )


def query(expr: str) -> str:
    """A pipeline that runs `expr`. Label values enter it quoted, so none can alter the query."""
    spliced = re.sub(r'"(\$labels\.[^"]+)"', r'` (printf "%q" \1) `', lay_out(expr))
    return f"print `\n{indent(spliced, INDENT)}\n` | query"


def look_up(expr: str, *labels: str) -> str:
    """Sets a variable to each of these labels of the highest series of `expr`.

    Details that can change belong here: as a label, each change would make a new alert.
    """
    declared = "".join(f'{{{{ ${label} := "unknown" }}}}' for label in labels)
    assigned = "".join(f"{{{{ ${label} = .Labels.{label} }}}}" for label in labels)
    highest = query(f"topk(1, {expr})")
    return f"{declared}\n{{{{- range {highest} }}}}{assigned}{{{{ end -}}}}\n"


def choose(variable: str, texts: Mapping[str, str], otherwise: str) -> str:
    """A further sentence, which depends on the variable's value."""
    if not texts:
        return f" {otherwise}"
    tests = [f'if eq ${variable} "{value}" }}}} {text}' for value, text in texts.items()]
    return "\n{{- " + "\n{{- else ".join([*tests, f"}}}} {otherwise}"]) + "{{ end }}"
