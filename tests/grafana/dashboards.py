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


def label_values(variable):
    """The selector and the label that a variable's query asks for."""
    return re.fullmatch(r"label_values\((.+), (\w+)\)", variable["query"]).groups()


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
