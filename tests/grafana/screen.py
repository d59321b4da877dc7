"""What a dashboard shows: Prometheus answers its queries, and Grafana's code displays them."""

import json
from urllib.parse import parse_qsl, urlsplit

from tests.grafana import dashboards, packages


class DisplayError(Exception):
    pass


class Shown:
    """A panel as rows of cells. All but tables have one row: each series' last value, by name."""

    def __init__(self, cells):
        self.cells = cells
        self.rows = [{name: cell["text"] for name, cell in row.items()} for row in cells]

    @property
    def values(self):
        (row,) = self.rows
        return row

    @property
    def text(self):
        (text,) = self.values.values()
        return text

    @property
    def lines(self):
        return [" | ".join(row.values()) for row in self.rows]

    def colors(self, name):
        return [row[name].get("color") for row in self.cells]

    def link(self, row, column):
        """The UID of the dashboard that a cell links to, and the variables that the link sets."""
        url = urlsplit(self.cells[row][column]["link"])
        chosen = {name.removeprefix("var-"): value for name, value in parse_qsl(url.query)}
        return url.path.removeprefix("/d/"), chosen


def display(answered):
    """`answered` pairs each panel with the instant vectors of its queries, by refId."""
    request = [{"panel": panel, "answers": answers} for panel, answers in answered]
    done = packages.node(packages.HERE / "display.cjs", stdin=json.dumps(request))
    if done.returncode:
        raise DisplayError(done.stderr)
    return {title: Shown(cells) for title, cells in json.loads(done.stdout).items()}


class Screen:
    """A dashboard opened for the time from `start` to `end`, with some variables `chosen`.

    With a `tenant`, the data source forces that namespace on every selector.
    """

    def __init__(self, prometheus, dashboard, start, end, tenant=None, **chosen):
        self.tenant = tenant
        self.prometheus = prometheus
        self.dashboard = dashboard
        self.start = start
        self.end = end
        self.options = {}
        self.values = {}
        for name, variable in dashboards.variables(dashboard).items():
            if variable["type"] == "query":
                self.options[name] = self._options(variable)
                first = next(iter(self.options[name]), "")
                default = variable.get("current", {}).get("value", first)
                self.values[name] = chosen.get(name, default)
        self._shown = display(
            (panel, {target["refId"]: self._answer(target) for target in panel["targets"]})
            for panel in dashboards.panels(dashboard)
        )

    def __getitem__(self, title):
        return self._shown[title]

    def __iter__(self):
        return iter(self._shown)

    def _interpolate(self, expr):
        expr = dashboards.interpolate(expr, self.dashboard, self.values, self.end - self.start)
        return dashboards.force_namespace(expr, self.tenant) if self.tenant else expr

    def _options(self, variable):
        answer = self._answer({"expr": dashboards.promql(variable), "instant": True})
        assert variable["sort"] == 1  # Alphabetical
        return sorted(dashboards.options(variable, answer))

    def _answer(self, target):
        query = self._interpolate(target["expr"])
        if target["instant"]:
            return self.prometheus.api("query", query=query, time=self.end)["result"]
        span = {"start": self.start, "end": self.end, "step": 1}
        series = self.prometheus.api("query_range", query=query, **span)["result"]
        return [{"metric": each["metric"], "value": each["values"][-1]} for each in series]
