"""The dashboards as data, and Grafana's way of filling in their variables."""

import json
import re
from urllib.parse import quote

from kube_resize_dashboards import files
from kube_resize_dashboards.queries import PanelQueries
from tests.support.paths import ROOT

COMMITTED = ROOT / "deploy/dashboards"
NAMES = ("overview", "capacity", "workload")
ALL = "$__all"

VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::(\w+))?\})")


def build(name, **settings):
    return json.loads(files.render(PanelQueries(**settings))[f"kube-resize-{name}.json"])


def panels(dashboard):
    """Every panel but the rows, those inside collapsed rows included."""
    return [panel for item in dashboard["panels"] for panel in item.get("panels", [item])]


def panel(dashboard, title):
    (found,) = (each for each in panels(dashboard) if each["title"] == title)
    return found


def variables(dashboard):
    return {variable["name"]: variable for variable in dashboard["templating"]["list"]}


def promql(variable):
    return re.sub(r"^query_result\((.+)\)$", r"\1", variable["query"])


def options(variable, answer):
    """Grafana writes each series of the answer as a line, from which the regex picks an option."""
    for series in answer:
        labels = ",".join(f'{name}="{value}"' for name, value in series["metric"].items())
        seconds, value = series["value"]
        if found := re.search(variable["regex"][1:-1], f"{{{labels}}} {value} {seconds * 1000}"):
            yield found[1]


def interpolate(expr, dashboard, values, seconds):
    """`expr` as the Prometheus data source sends it, for a time range of `seconds`."""
    built_in = {"__range": f"{seconds}s", "__range_s": str(seconds), "__rate_interval": "5m"}

    def replacement(match):
        name, format = match[1] or match[2], match[3]
        if name in built_in:
            return built_in[name]
        variable, value = variables(dashboard)[name], values[name]
        if format:
            assert format == "percentencode"
            return quote(value, safe="")
        if value == ALL:
            return variable["allValue"]
        # Like Grafana by default, neither escapes a double quote.
        if variable["multi"]:
            return re.sub(r"[$^*{}\[\]+?.()|]", r"\\\\\g<0>", value.replace("\\", "\\" * 4))
        return value.replace("\\", "\\\\")

    return VARIABLE.sub(replacement, expr)
