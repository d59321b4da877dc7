"""The rules and dashboards with a blank for each setting, which templates/_generated.tpl fills."""

import json

from kube_resize_alerts.alert import Installation
from kube_resize_alerts.registry import ALERTS
from kube_resize_dashboards import files
from kube_resize_dashboards.queries import PanelQueries
from kube_resize_exporter.metrics.promql import Queries


def _blank(key: str) -> str:
    return f"__{key}__"


_QUERIES = PanelQueries(
    job_selector=_blank("jobSelector"),
    apiserver_selector=_blank("apiserverSelector"),
    node_agent_selector=_blank("nodeAgentSelector"),
    cluster_label=_blank("clusterLabel"),
)


def alerts() -> list[dict[str, object]]:
    installation = Installation(
        queries=Queries(
            job_selector=_QUERIES.job_selector,
            apiserver_selector=_QUERIES.apiserver_selector,
            cluster_label=_QUERIES.cluster_label,
        ),
        runbook_base_url=_blank("runbookBaseUrl"),
    )
    return [
        {
            "defaults": alert.defaults.values(),
            "rule": alert.rule(installation, {key: _blank(key) for key in alert.defaults.knobs()}),
        }
        for alert in ALERTS
    ]


def dashboards() -> dict[str, str]:
    """On one line each: deploy/dashboards has the form to review."""
    return {
        name: json.dumps(json.loads(text), separators=(",", ":"))
        for name, text in files.render(_QUERIES).items()
    }
