"""The dashboards as the files that Grafana loads."""

import json

from kube_resize_dashboards import capacity, overview, workload
from kube_resize_dashboards.modernize import modernize
from kube_resize_dashboards.queries import PanelQueries


def render(queries: PanelQueries) -> dict[str, str]:
    """Each file's text by its name."""
    dashboards = (modernize(page.build(queries)) for page in (overview, capacity, workload))
    return {
        f"{dashboard['uid']}.json": json.dumps(dashboard, indent=2, sort_keys=True) + "\n"
        for dashboard in dashboards
    }
