"""`resize-exporter node-agent`."""

import asyncio
import logging
from pathlib import Path

from aiohttp import web

from kube_resize_exporter.node_agent.collector import collect, unanswered
from kube_resize_exporter.node_agent.podresources import KubeletError, ask_kubelet
from kube_resize_exporter.version import VERSION
from kube_resize_exporter.web.address import Address
from kube_resize_exporter.web.exposition import Exposition
from kube_resize_exporter.web.server import healthy, listening

log = logging.getLogger(__name__)


class _Agent:
    """Asks on a timer and never for a scrape: all the kubelet's callers share one rate limit."""

    def __init__(self, socket: Path, node: str) -> None:
        self._socket = socket
        self._node = node
        self._families = unanswered(node)
        self._asked = asyncio.Event()
        self._failing = False

    async def poll(self) -> None:
        try:
            self._families = collect(self._node, *await ask_kubelet(self._socket))
        except KubeletError as error:
            if not self._failing:
                log.warning("cannot read podresources from %s, retrying: %s", self._socket, error)
            self._families, self._failing = unanswered(self._node), True
        else:
            if self._failing:
                log.info("reading podresources again")
            self._failing = False
        self._asked.set()

    async def metrics(self, request: web.Request) -> web.Response:
        await self._asked.wait()
        exposition = Exposition.asked_for(request)
        return web.Response(body=exposition.encode(self._families), headers=exposition.headers)


async def node_agent(socket: Path, node: str, address: Address, interval: float) -> None:
    agent = _Agent(socket, node)
    app = web.Application()
    app.add_routes(
        [
            web.get("/metrics", agent.metrics),
            web.get("/healthz", healthy),
            web.get("/readyz", healthy),  # A silent kubelet is for podresources_up to report.
        ]
    )
    async with listening(app, address) as url:
        log.info("serving", extra={"url": url, "version": VERSION})
        while True:
            await agent.poll()
            await asyncio.sleep(interval)
