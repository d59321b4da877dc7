"""The status page. It runs no script and loads nothing."""

import functools
from typing import TYPE_CHECKING

from kube_resize_exporter.cluster.snapshot import Backlog, Snapshot
from kube_resize_exporter.durations import format_duration
from kube_resize_exporter.report.explain import describe, explain, select, timestamp
from kube_resize_exporter.report.limit_gaps import explain_limit_gaps
from kube_resize_exporter.report.refusals import explain_refusals
from kube_resize_exporter.resources.amounts import NOTHING
from kube_resize_exporter.version import VERSION
from kube_resize_exporter.vocabulary import State

if TYPE_CHECKING:
    import jinja2

HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'self'; "
        "base-uri 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_MAX_ROWS = 500


def render(snapshot: Snapshot, namespace: str, state: str) -> bytes:
    matching = select(snapshot, namespace, state)
    totals = [sums for name, sums in snapshot.namespaces.items() if namespace in ("", name)]
    return _render(
        "status.html",
        now=snapshot.time,
        scope=snapshot.settings.scope,
        stale=snapshot.stale,
        namespace=namespace,
        namespaces=sorted({*snapshot.namespaces, namespace} - {""}),
        state=state,
        states=list(State),
        tracked_pods=snapshot.tracked_pods,
        backlog=Backlog.of(select(snapshot, namespace)),
        desired=sum((sums.desired for sums in totals), NOTHING),
        effective=sum((sums.effective(snapshot.formula) for sums in totals), NOTHING),
        matching=len(matching),
        resizes=[explain(pod, snapshot) for pod in matching[:_MAX_ROWS]],
        limit_gaps=[] if state else explain_limit_gaps(snapshot, namespace),
        refusals=[] if state else explain_refusals(snapshot, namespace),
        max_rows=_MAX_ROWS,
        finished=[e for e in snapshot.counts.history if namespace in ("", e.ref.namespace)],
    )


def render_waiting() -> bytes:
    return _render("waiting.html")


def _render(template: str, **values: object) -> bytes:
    return _templates().get_template(template).render(version=VERSION, **values).encode()


@functools.cache
def _templates() -> "jinja2.Environment":
    import jinja2  # Most exporters are never asked for the page.

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(
        age=lambda seconds: format_duration(max(seconds, 0)),
        duration=lambda seconds: f"{seconds:.1f}s" if seconds < 60 else format_duration(seconds),
        timestamp=timestamp,
        describe=describe,
        cores=lambda amounts: f"{amounts.cpu / 1000:,.3f}".rstrip("0").rstrip("."),
        memory=lambda amounts: _memory(amounts.memory / 1000),
    )
    return templates


def _memory(size: float) -> str:
    for unit, bits in (("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)):
        if size >= 1 << bits:
            return f"{size / (1 << bits):,.1f}".removesuffix(".0") + f" {unit}"
    return f"{size:.0f} B" if size else "0"
