"""The dashboards as data, and Grafana's way of filling in their variables."""

import functools
import json
import re
from urllib.parse import quote

import promql_parser

from kube_resize_dashboards import files
from kube_resize_dashboards.queries import PanelQueries
from kube_resize_dashboards.tenant import TenantQueries
from tests.support.paths import ROOT

COMMITTED = ROOT / "deploy/dashboards"
PLATFORM = ("fleet", "overview", "capacity", "workload", "report")
TENANT = ("tenant-overview", "tenant-workload", "tenant-report")
NAMES = PLATFORM + TENANT
ALL = "$__all"

VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::(\w+))?\})")


_render = functools.cache(files.render)


def build(name, **settings):
    queries = (TenantQueries if name in TENANT else PanelQueries)(**settings)
    return json.loads(_render(queries)[f"kube-resize-{name}.json"])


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
    interval = max(1, seconds // 144)
    built_in = {
        "__range": f"{seconds}s",
        "__range_s": str(seconds),
        "__interval": f"{interval}s",
        "__rate_interval": f"{max(300, interval + 60)}s",
    }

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


def force_namespace(expr, namespace):
    """`expr` as prom-label-proxy passes it on: its matcher replaces any other on that label."""
    forced = promql_parser.Matcher(promql_parser.MatchOp.Equal, "namespace", namespace)
    parsed = promql_parser.parse(expr)
    changes = {}

    def force(node):
        if isinstance(node, promql_parser.VectorSelector):
            kept = [each for each in node.matchers.matchers if each.name != "namespace"]
            changes[str(node.matchers)] = str(promql_parser.Matchers([*kept, forced]))

    # The parser's transform() loses changes to matchers, so they are made in its printed form.
    promql_parser.walk(parsed, force)
    return re.sub("|".join(map(re.escape, changes)), lambda old: changes[old[0]], str(parsed))
