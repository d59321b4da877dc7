"""The exporter's routes."""

from collections.abc import Sequence

from aiohttp import web
from aiohttp.typedefs import Middleware

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.cluster.state import Cluster
from kube_resize_exporter.logs import dropped_lines
from kube_resize_exporter.metrics.catalogue import DROPPED_LOG_LINES
from kube_resize_exporter.metrics.collector import collect
from kube_resize_exporter.report.findings import as_served
from kube_resize_exporter.vocabulary import State
from kube_resize_exporter.web import page
from kube_resize_exporter.web.exposition import Exposition
from kube_resize_exporter.web.renderer import Renderer, send
from kube_resize_exporter.web.server import healthy

_NOT_READY = "the first list of pods is not complete; if this lasts, the log says why\n"


def exporter_app(cluster: Cluster, middlewares: Sequence[Middleware] = ()) -> web.Application:
    # Two queues, so that no number of browsers can delay a scrape.
    scrapes, pages = Renderer(cluster), Renderer(cluster)

    def require_data() -> None:
        if not cluster.ready:
            raise web.HTTPServiceUnavailable(text=_NOT_READY)

    async def ready(request: web.Request) -> web.Response:
        require_data()
        return await healthy(request)

    async def metrics(request: web.Request) -> web.StreamResponse:
        require_data()
        exposition = Exposition.asked_for(request)
        body = await scrapes.render(exposition, lambda snapshot: _scrape(snapshot, exposition))
        return await send(request, body, exposition.headers)

    async def resizes(request: web.Request) -> web.StreamResponse:
        require_data()
        filters = _filters(request)
        body = await pages.render(("json", filters), lambda snapshot: as_served(snapshot, *filters))
        return await send(request, body, {"Content-Type": "application/json"})

    async def status_page(request: web.Request) -> web.StreamResponse:
        if not cluster.ready:
            return web.Response(status=503, body=page.render_waiting(), headers=page.HEADERS)
        filters = _filters(request)
        body = await pages.render(
            ("html", filters), lambda snapshot: page.render(snapshot, *filters)
        )
        return await send(request, body, page.HEADERS)

    app = web.Application(middlewares=middlewares)
    app.add_routes(
        [
            web.get("/", status_page),
            web.get("/api/v1/resizes", resizes),
            web.get("/metrics", metrics),
            web.get("/healthz", healthy),
            web.get("/readyz", ready),
        ]
    )
    return app


def _scrape(snapshot: Snapshot, exposition: Exposition) -> bytes:
    families = collect(snapshot)
    families.add(DROPPED_LOG_LINES, dropped_lines(), shard=str(snapshot.settings.scope.shard))
    return exposition.encode(families)


def _filters(request: web.Request) -> tuple[str, str]:
    namespace, state = request.query.get("namespace", ""), request.query.get("state", "")
    if state and state not in list(State):
        raise web.HTTPBadRequest(text=f"state must be one of {', '.join(State)}\n")
    return namespace, state
