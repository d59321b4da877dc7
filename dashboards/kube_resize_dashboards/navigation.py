"""The dashboards' addresses, the variables that select what they show, and the links between."""

from enum import Enum

from grafanalib import core as grafana

from kube_resize_dashboards.panels import DATASOURCE
from kube_resize_dashboards.queries import RANGE, PanelQueries, Where
from kube_resize_dashboards.style import Json
from kube_resize_exporter.metrics.promql import Match

IN_NAMESPACES: Where = {"namespace": Match("=~", "$namespace")}
ON_NODES: Where = {"node": Match("=~", "$node")}

_SAME_CLUSTER = "${datasource:queryparam}&${cluster:queryparam}"


class Page(Enum):
    OVERVIEW = "Overview"
    CAPACITY = "Capacity"
    WORKLOAD = "Workload"

    @property
    def uid(self) -> str:
        return f"kube-resize-{self.name.lower()}"

    def menu_link(self) -> grafana.DashboardLink:
        # Not includeVars: Workload takes one namespace, where the others may have all selected.
        url = f"/d/{self.uid}?{_SAME_CLUSTER}"
        return grafana.DashboardLink(type="link", icon="dashboard", title=self.value, uri=url)

    def row_link(self, title: str, *labels: str) -> Json:
        """A link from a table row, whose `labels` set the variables of the same names."""
        chosen = "".join(f"&var-{name}=${{__data.fields.{name}:percentencode}}" for name in labels)
        url = f"/d/{self.uid}?${{__url_time_range}}&{_SAME_CLUSTER}{chosen}"
        link: Json = grafana.DataLink(title=title, linkUrl=url).to_json_data()
        return link


def cluster_variables(queries: PanelQueries) -> list[grafana.Template]:
    """From `up`, so that a cluster stays on the list while its exporter is down."""
    clusters = f"up{{{queries.job_selector}}}"
    return [
        grafana.Template(
            name="datasource", label="Data source", type="datasource", query="prometheus"
        ),
        variable("cluster", "Cluster", clusters, label=queries.cluster_label),
    ]


def variable(
    name: str, title: str, selector: str, *, label: str | None = None, multi: bool = False
) -> grafana.Template:
    """A choice among the values of a label, by default the variable's namesake."""
    # Not label_values(): with "Use series endpoint" on, Grafana matches the series again by
    # itself, and to it cluster="" does not match a series without that label.
    values = f"group by ({label or name}) (last_over_time({selector}[{RANGE}]))"
    return grafana.Template(
        name=name,
        label=title,
        dataSource=DATASOURCE,
        query=f"query_result({values})",
        regex='/="(.*)"/',
        refresh=grafana.REFRESH_ON_TIME_RANGE_CHANGE,
        multi=multi,
        includeAll=multi,
        allValue=".*" if multi else None,
        default="$__all" if multi else None,
    )
