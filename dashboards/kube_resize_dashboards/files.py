"""The dashboards as the files that Grafana loads."""

import json

from kube_resize_dashboards import capacity, fleet, overview, report, workload
from kube_resize_dashboards.modernize import modernize
from kube_resize_dashboards.navigation import Page, pages
from kube_resize_dashboards.queries import PanelQueries

_BUILDERS = {
    Page.FLEET: fleet.build,
    Page.OVERVIEW: overview.build,
    Page.CAPACITY: capacity.build,
    Page.WORKLOAD: workload.build,
    Page.REPORT: report.build,
}


def render(queries: PanelQueries) -> dict[str, str]:
    """Each file's text by its name."""
    dashboards = (modernize(_BUILDERS[page](queries)) for page in pages(queries))
    return {
        f"{dashboard['uid']}.json": json.dumps(dashboard, indent=2, sort_keys=True) + "\n"
        for dashboard in dashboards
    }
