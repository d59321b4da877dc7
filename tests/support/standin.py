"""The demo's API server with pages, credentials and faults, for what a real one will not do."""

import asyncio
import json
import time
from collections import defaultdict, deque
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from kube_resize_exporter.cluster.scope import Settings
from kube_resize_exporter.cluster.state import Cluster
from kube_resize_exporter.demo.apiserver import ApiServer
from kube_resize_exporter.inputs.watches import keep_current
from kube_resize_exporter.kube.backoff import Backoff
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.credentials import Credentials
from kube_resize_exporter.logs import log_event, log_skip
from kube_resize_exporter.web.address import Address
from kube_resize_exporter.web.routes import exporter_app
from kube_resize_exporter.web.server import listening
from tests.support.apiserver import write_kubeconfig
from tests.support.process import fetch
from tests.support.scrape import Scrape

ANY_PORT = Address("127.0.0.1", 0)
_PATIENCE_SECONDS = 30


def status(code, message="", **headers):
    """A fault: the request is refused."""

    async def answer(request):
        body = {"kind": "Status", "code": code, "message": message}
        return web.json_response(body, status=code, headers=headers)

    return answer


def stream(*chunks, then="end"):
    """A fault: a 200 with these bytes, which then ends, is cut, or hangs."""

    async def answer(request):
        response = web.StreamResponse()
        await response.prepare(request)
        with suppress(ConnectionError):
            for chunk in chunks:
                await response.write(chunk)
                await asyncio.sleep(0)
        if then == "cut" and request.transport:
            request.transport.close()
        while then == "hang" and request.transport:  # noqa: ASYNC110
            await asyncio.sleep(0.02)
        return response

    return answer


def line(action, item):
    return json.dumps({"type": action, "object": item}).encode() + b"\n"


def error_event(code, message=""):
    return stream(
        line("ERROR", {"kind": "Status", "status": "Failure", "code": code, "message": message})
    )


class StandIn(ApiServer):
    """Queue faults under `list`, `continue` or `watch`; they apply to pods only."""

    def __init__(self, *items, page_size=2):
        super().__init__()
        self.page_size = page_size
        self.faults = defaultdict(deque)
        self.requests = []
        self.forbidden = set()
        self.token = None
        self._lists = []
        self._watches = set()
        for item in items:
            self.put(item)

    def app(self):
        app = super().app()
        app.middlewares.append(self._intercept)
        return app

    def calls(self, verb):
        return [query for seen, query in self.requests if seen == verb]

    def drop_watches(self):
        while self._watches:
            self._watches.pop().close()

    async def list(self, request):
        number, _, offset = request.query.get("continue", "").partition("/")
        if not number:
            number = len(self._lists)
            self._lists.append((self.version, self.matching(request)))
        version, items = self._lists[int(number)]
        start = int(offset or 0)
        end = start + self.page_size
        metadata = {"resourceVersion": str(version)}
        if end < len(items):
            metadata["continue"] = f"{number}/{end}"
        return web.json_response({"metadata": metadata, "items": items[start:end]})

    @web.middleware
    async def _intercept(self, request, handler):
        if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
            return await status(401, "Unauthorized")(request)
        if request.path in self.forbidden:
            return await status(403, "forbidden")(request)
        if not request.path.endswith("/pods"):
            return await handler(request)
        verb = next((word for word in ("watch", "continue") if word in request.query), "list")
        self.requests.append((verb, dict(request.query)))
        if verb == "watch":
            self._watches.add(request.transport)
        return await (self.faults[verb].popleft() if self.faults[verb] else handler)(request)


@asynccontextmanager
async def serving(app, tls=None):
    """Unlike the product's server, it does not wait for open watches when it stops."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.01, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
    try:
        yield f"http{'s' if tls else ''}://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def until(check):
    async with asyncio.timeout(_PATIENCE_SECONDS):
        while not check():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Watching:
    def __init__(self, cluster, task, url):
        self.cluster = cluster
        self.task = task
        self.url = url

    def snapshot(self):
        return self.cluster.snapshot(time.time())

    async def get(self, path, **options):
        return await asyncio.to_thread(fetch, self.url + path, **options)

    async def scrape(self):
        await until(lambda: self.cluster.ready)
        return Scrape((await self.get("/metrics")).text)

    async def shows(self, value, name, **labels):
        """Awaits the scrape in which those series add up to `value`, and returns it."""
        async with asyncio.timeout(_PATIENCE_SECONDS):
            while True:
                scrape = await self.scrape()
                if scrape.select(name, **labels) and scrape.total(name, **labels) == value:
                    return scrape


@asynccontextmanager
async def watching(server, directory, *, user=None, watch_timeout=300, backoff=None, **settings):
    """The whole exporter in this process, in a hurry to retry."""
    async with serving(server.app()) as server_url:
        kubeconfig = write_kubeconfig(directory / "kubeconfig", server_url, user or {})
        async with Client(Credentials(kubeconfig)) as client:
            cluster = Cluster(Settings(**settings), on_event=log_event, on_skip=log_skip)
            backoff = backoff or (lambda: Backoff(first=0.01, longest=0.05))
            async with listening(exporter_app(cluster), ANY_PORT) as url:
                task = asyncio.create_task(
                    keep_current(cluster, client, watch_timeout=watch_timeout, backoff=backoff)
                )
                try:
                    yield Watching(cluster, task, url)
                finally:
                    task.cancel()
                    with suppress(asyncio.CancelledError):
                        await task
