"""The exporter's routes."""

from collections.abc import Sequence

import msgspec
from aiohttp import web
from aiohttp.typedefs import Middleware

from kube_resize_exporter.metrics.collector import collect
from kube_resize_exporter.monitor import Monitor, View
from kube_resize_exporter.resize.explain import explain_all, timestamp
from kube_resize_exporter.resize.states import State
from kube_resize_exporter.web import page
from kube_resize_exporter.web.exposition import Exposition
from kube_resize_exporter.web.renderer import Renderer, send
from kube_resize_exporter.web.server import healthy

_NOT_READY = "the first list of pods is not complete; if this lasts, the log says why\n"


def exporter_app(monitor: Monitor, middlewares: Sequence[Middleware] = ()) -> web.Application:
    # Two queues, so that no number of browsers can delay a scrape.
    scrapes, pages = Renderer(monitor), Renderer(monitor)

    def require_data() -> None:
        if not monitor.ready:
            raise web.HTTPServiceUnavailable(text=_NOT_READY)

    async def ready(request: web.Request) -> web.Response:
        require_data()
        return await healthy(request)

    async def metrics(request: web.Request) -> web.StreamResponse:
        require_data()
        exposition = Exposition.asked_for(request)
        body = await scrapes.render(
            exposition,
            lambda view: exposition.encode(collect(view.snapshot, view.watches, view.settings)),
        )
        return await send(request, body, exposition.headers)

    async def resizes(request: web.Request) -> web.StreamResponse:
        require_data()
        filters = _filters(request)
        body = await pages.render(("json", filters), lambda view: _as_json(view, *filters))
        return await send(request, body, {"Content-Type": "application/json"})

    async def status_page(request: web.Request) -> web.StreamResponse:
        if not monitor.ready:
            return web.Response(status=503, body=page.render_waiting(), headers=page.HEADERS)
        filters = _filters(request)
        body = await pages.render(("html", filters), lambda view: page.render(view, *filters))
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


def _filters(request: web.Request) -> tuple[str, str]:
    namespace, state = request.query.get("namespace", ""), request.query.get("state", "")
    if state and state not in list(State):
        raise web.HTTPBadRequest(text=f"state must be one of {', '.join(State)}\n")
    return namespace, state


def _as_json(view: View, namespace: str, state: str) -> bytes:
    return msgspec.json.encode(
        {
            "time": timestamp(view.snapshot.time),
            "stale": any(watch.resource == "pods" for watch in view.stale),
            "resizes": explain_all(view.snapshot, namespace, state),
        }
    )
