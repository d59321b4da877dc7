"""The rules and dashboards with a placeholder for each setting, for templates/_generated.tpl."""

import json

from kube_resize_alerts.alert import Installation
from kube_resize_alerts.registry import ALERTS
from kube_resize_dashboards import files
from kube_resize_dashboards.queries import PanelQueries
from kube_resize_exporter.metrics.promql import Queries


def _placeholder(key: str) -> str:
    return f"__{key}__"


_QUERIES = PanelQueries(
    job_selector=_placeholder("jobSelector"),
    apiserver_selector=_placeholder("apiserverSelector"),
    node_agent_selector=_placeholder("nodeAgentSelector"),
    cluster_label=_placeholder("clusterLabel"),
)


def alerts() -> list[dict[str, object]]:
    installation = Installation(
        queries=Queries(
            job_selector=_QUERIES.job_selector,
            apiserver_selector=_QUERIES.apiserver_selector,
            cluster_label=_QUERIES.cluster_label,
        ),
        runbook_base_url=_placeholder("runbookBaseUrl"),
    )
    return [
        {
            "defaults": alert.defaults.values(),
            "rule": alert.rule(
                installation, {key: _placeholder(key) for key in alert.defaults.parameters()}
            ),
        }
        for alert in ALERTS
    ]


def dashboards() -> dict[str, str]:
    """On one line each: deploy/dashboards has the form to review."""
    return {
        name: json.dumps(json.loads(text), separators=(",", ":"))
        for name, text in files.render(_QUERIES).items()
    }
