"""Report: how did resizes fare over the time range, and for whom?"""

from collections.abc import Callable
from dataclasses import replace

from grafanalib import core as grafana

from kube_resize_dashboards import shared, style
from kube_resize_dashboards.layout import Line, Row, dashboard
from kube_resize_dashboards.navigation import IN_NAMESPACES, Page, namespace_variables
from kube_resize_dashboards.panels import bars, stat
from kube_resize_dashboards.queries import RANGE, PanelQueries
from kube_resize_dashboards.style import RESOURCES, ResourceStyle
from kube_resize_dashboards.tables import Label, Value, table
from kube_resize_dashboards.teams import NO_TEAM, by_team, with_team
from kube_resize_exporter.metrics import catalogue
from kube_resize_exporter.metrics.promql import Match
from kube_resize_exporter.vocabulary import Direction, Outcome, Result

_DIRECTIONS = {"added": Direction.INCREASE, "given back": Direction.DECREASE}
_GIVEN_UP = Match("!~", f"{Outcome.COMPLETED}|{Outcome.SUPERSEDED}|{Outcome.EVICTED}")
_COLUMNS = (
    "**Missed**: waits that outlasted the objective or were evicted first. **Other**: resizes that "
    "were reverted, lost their pod otherwise, or ended unseen. **Refused** is blank without "
    "`--audit`. CPU and memory are the requests that completed resizes added or gave back."
)


def build(installation: PanelQueries) -> grafana.Dashboard:
    queries = installation.in_selected_cluster()
    headline = [
        shared.within_objective(queries, IN_NAMESPACES),
        *(_applied(queries, resource) for resource in RESOURCES),
        shared.exporter_health(queries),
    ]
    ended = queries.count(catalogue.FINISHED, "outcome", **IN_NAMESPACES)
    outcomes = bars(
        "Outcomes",
        "How resizes ended. A superseded one gave way to a newer request, and its wait goes on.",
        {"{{outcome}}": f"sort_desc({ended})"},
        color=style.GREY,
    )
    if queries.for_tenant:
        top = [Line(3, headline), Line(7, [outcomes])]
    else:
        top = [
            Line(3, [_objective(queries), *headline], widths=[4, 4, 6, 6, 4]),
            Line(7, [outcomes, _waits(queries)], widths=[8, 16]),
        ]
    tables = [
        Line(6, [_teams(queries)]),
        Line(8, [_namespaces(queries)]),
        Line(8, [_workloads(queries)]),
    ]
    return dashboard(
        Page.REPORT,
        queries,
        "How in-place pod resizes fared in the time range, by team, namespace and workload.",
        namespace_variables(installation),
        [Row(None, [*top, *tables])],
        since="7d",
        refresh="",
    )


def _objective(queries: PanelQueries) -> grafana.Stat:
    return stat(
        "Objective",
        "The exporter's `--objective` as it is now: how soon a resize should land.",
        queries.objective(),
        unit=style.SECONDS,
    )


def _amount(queries: PanelQueries, resource: ResourceStyle, direction: Direction, *by: str) -> str:
    where = {"resource": resource.label, "direction": direction, **IN_NAMESPACES}
    return queries.amount(catalogue.APPLIED_REQUESTS, *by, **where)


def _applied(queries: PanelQueries, resource: ResourceStyle) -> grafana.Stat:
    return stat(
        f"{resource.title} requests",
        "What completed resizes added to pods and gave back. A pod that grows and shrinks again "
        "counts in both.",
        {name: _amount(queries, resource, direction) for name, direction in _DIRECTIONS.items()},
        unit=resource.unit,
    )


def _figures(queries: PanelQueries, grouped: Callable[[str], str] = str) -> list[Value]:
    """`grouped` turns a sum for each namespace into one for each row."""

    def count(counter: catalogue.Metric, **where: str | Match) -> str:
        return grouped(queries.count(counter, "namespace", **where, **IN_NAMESPACES))

    share = f"{count(catalogue.OBJECTIVE, result=Result.MET)} / {count(catalogue.OBJECTIVE)}"
    counts = {
        "Missed": count(catalogue.OBJECTIVE, result=Result.MISSED),
        "Completed": count(catalogue.FINISHED, outcome=Outcome.COMPLETED),
        "Evicted": count(catalogue.FINISHED, outcome=Outcome.EVICTED),
        "Other": count(catalogue.FINISHED, outcome=_GIVEN_UP),
        "Refused": grouped(queries.refused("namespace", **IN_NAMESPACES)),
    }
    return [
        Value("Within objective", share, style.SHARE, mapping=shared.NO_WAITS, width=140),
        *(Value(title, expr, style.COUNT, width=_width(title)) for title, expr in counts.items()),
        *(
            Value(
                f"{resource.title} {name}",
                grouped(_amount(queries, resource, direction, "namespace")),
                resource.unit,
                width=_width(f"{resource.title} {name}"),
            )
            for resource in RESOURCES
            for name, direction in _DIRECTIONS.items()
        ),
    ]


def _width(heading: str) -> int:
    """Just enough for it and a sorting arrow, which leaves the rest to the names."""
    return 45 + 7 * len(heading)


def _teams(queries: PanelQueries) -> grafana.Table:
    return table(
        "By team",
        f"Sums of the namespaces below. A namespace has {NO_TEAM} unless the exporter's "
        f"`--namespace-labels` gives it `{queries.owner_label}`. {_COLUMNS}",
        [_team(queries), *_figures(queries, lambda sums: by_team(queries, sums))],
        sort_by="Completed",
    )


def _namespaces(queries: PanelQueries) -> grafana.Table:
    share, *others = _figures(queries)
    share = replace(share, expr=with_team(queries, share.expr, catalogue.NAMESPACE_OWNER))
    namespace = replace(
        shared.NAMESPACE, link=Page.OVERVIEW.row_link(queries, "This namespace", "namespace")
    )
    return table(
        "By namespace", _COLUMNS, [namespace, _team(queries), share, *others], sort_by="Completed"
    )


def _waits(queries: PanelQueries) -> grafana.Table:
    def count(outcome: str | Match) -> str:
        return queries.sporadic(catalogue.WAIT, "_count", "initiator", outcome=outcome)

    landed = queries.sporadic(catalogue.WAIT, "_bucket", "initiator", outcome=Outcome.COMPLETED)
    return table(
        "Waits by initiator, in all namespaces",
        "A wait runs from a pod's first unmet request, through any that superseded it, to its end. "
        "The percentiles are of those that completed, estimated from histogram buckets. A wait "
        "whose length is unknown, or which has not ended, is left out.",
        [
            Label("Initiator", "initiator", min_width=200),
            Value("Completed", count(Outcome.COMPLETED), style.COUNT),
            Value("Evicted", count(Outcome.EVICTED), style.COUNT),
            Value("Other", count(_GIVEN_UP), style.COUNT),
            *(
                Value(
                    f"p{percent} wait",
                    f"histogram_quantile({percent / 100}, {landed}) >= 0",
                    style.SECONDS,
                )
                for percent in (50, 95)
            ),
        ],
        sort_by="Completed",
    )


def _workloads(queries: PanelQueries) -> grafana.Table:
    # A timestamp moves with each ending. Its first value is one too, if that lies in the range.
    ended = f"{queries.select(catalogue.WORKLOAD_FINISHED_TIMESTAMP, **IN_NAMESPACES)}[{RANGE}]"
    endings = f"changes({ended}) + (min_over_time({ended}) > bool time() - ${{__range_s}})"
    labels = catalogue.WORKLOAD_LABELS
    seen = f"{queries.total(catalogue.WORKLOAD_FINISHED_TIMESTAMP, endings, *labels)} > 0"
    recent = f"{queries.select(catalogue.WORKLOAD_RECENT_RESIZES, **IN_NAMESPACES)}[{RANGE}]"
    busiest = f"max by ({queries.labels(*labels)}) (max_over_time({recent})) and {seen}"
    owners = (catalogue.WORKLOAD_OWNER, catalogue.NAMESPACE_OWNER)
    return table(
        "Most resized workloads",
        "Resizes that end alike between two scrapes count as one, so a workload whose pods are "
        "resized together had more. The most by one pod in an hour is blank below 3. The team is "
        "that of the workload's pods, or else its namespace's.",
        [
            shared.NAMESPACE,
            *shared.workload(queries),
            _team(queries),
            Value("Resizes, at least", with_team(queries, seen, *owners), style.COUNT),
            Value("Most by one pod in an hour", busiest, style.COUNT, min_width=220),
        ],
        sort_by="Resizes, at least",
    )


def _team(queries: PanelQueries) -> Label:
    return Label("Team", queries.owner_label)
