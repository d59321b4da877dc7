"""Keeps slow work and slow readers away from the event loop that the watches run on."""

import asyncio
import time
from collections.abc import Callable, Hashable, Mapping

from aiohttp import web

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.cluster.state import Cluster

_CHUNK_BYTES = 64 << 10
_SEND_SECONDS = 120


class Renderer:
    """Renders one answer at a time, in a thread. Equal requests that wait together share it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._turn = asyncio.Lock()
        self._waiting: dict[Hashable, asyncio.Task[bytes]] = {}

    async def render(self, key: Hashable, make: Callable[[Snapshot], bytes]) -> bytes:
        if key not in self._waiting:
            self._waiting[key] = asyncio.create_task(self._take_turn(key, make))
        return await asyncio.shield(self._waiting[key])

    async def _take_turn(self, key: Hashable, make: Callable[[Snapshot], bytes]) -> bytes:
        async with self._turn:
            del self._waiting[key]  # No answer may be older than its request.
            return await asyncio.to_thread(make, self._cluster.snapshot(time.time()))


async def send(request: web.Request, body: bytes, headers: Mapping[str, str]) -> web.StreamResponse:
    """Writes in pieces, so that a stalled reader holds no copy of the body, and not for ever."""
    response = web.StreamResponse(headers=headers)
    response.content_length = len(body)
    try:
        await response.prepare(request)
        async with asyncio.timeout(_SEND_SECONDS):
            for start in range(0, len(body) if request.method != "HEAD" else 0, _CHUNK_BYTES):
                await response.write(body[start : start + _CHUNK_BYTES])
    except (TimeoutError, ConnectionError):
        if request.transport:
            request.transport.abort()
    return response
