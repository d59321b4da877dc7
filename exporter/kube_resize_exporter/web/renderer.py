"""Keeps slow work and slow readers away from the event loop that the watches run on."""

import asyncio
import time
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from aiohttp import web

from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.cluster.state import Cluster
from kube_resize_exporter.web.connections import Connection
from kube_resize_exporter.web.server import too_busy

_CHUNK_BYTES = 32 << 10
_SEND_SECONDS = 120
_MAX_WAITING = 16

_Answer = TypeVar("_Answer")


@dataclass
class _Job:
    task: asyncio.Task[Any]
    clients: int = 0


class Renderer:
    """Renders one answer at a time, in a thread. Equal requests that wait together share it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._turn = asyncio.Lock()
        self._thread = ThreadPoolExecutor(1)  # Always the same: malloc keeps memory for each.
        self._waiting: dict[Hashable, _Job] = {}

    async def render(self, key: Hashable, make: Callable[[Snapshot], _Answer]) -> _Answer:
        if key not in self._waiting:
            if len(self._waiting) >= _MAX_WAITING:
                raise too_busy("too many different requests are waiting")
            self._waiting[key] = _Job(asyncio.create_task(self._take_turn(key, make)))
        job = self._waiting[key]
        job.clients += 1
        try:
            return cast(_Answer, await asyncio.shield(job.task))
        finally:
            job.clients -= 1
            if not job.clients and self._waiting.get(key) is job:  # All hung up before its turn.
                self._waiting.pop(key).task.cancel()

    async def _take_turn(self, key: Hashable, make: Callable[[Snapshot], _Answer]) -> _Answer:
        async with self._turn:
            del self._waiting[key]  # No answer may be older than its request.
            snapshot = self._cluster.snapshot(time.time())
            return await asyncio.get_running_loop().run_in_executor(self._thread, make, snapshot)


async def send(request: web.Request, body: bytes, headers: Mapping[str, str]) -> web.StreamResponse:
    """Writes in pieces, so that a stalled reader holds no copy of the body, and not for ever."""
    connection = request.protocol
    assert isinstance(connection, Connection)
    response = web.StreamResponse(headers=headers)
    response.content_length = len(body)
    try:
        connection.hold(body)
        await response.prepare(request)
        async with asyncio.timeout(_SEND_SECONDS):
            for start in range(0, len(body) if request.method != "HEAD" else 0, _CHUNK_BYTES):
                await response.write(body[start : start + _CHUNK_BYTES])
                connection.progress = time.monotonic()
                await asyncio.sleep(0)  # A write waits only for a slow reader.
    except (TimeoutError, ConnectionError):
        connection.drop()
    finally:
        connection.answer = b""
    return response
