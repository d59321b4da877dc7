"""Accepts connections, and bounds what their clients can make us hold: see docs/limits.md."""

import asyncio
import logging
import os
import socket
import ssl
import struct
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from aiohttp import EMPTY_PAYLOAD, StreamReader, web
from aiohttp.http import HttpProcessingError, RawRequestMessage

log = logging.getLogger(__name__)
# aiohttp quotes the header that it could not parse, which may be a token.
log.addFilter(
    lambda line: not (line.exc_info and isinstance(line.exc_info[1], HttpProcessingError))
)

_BACKLOG = 128  # A probe waits behind all of these.
_BUFFER_BYTES = 64 << 10
_GRACE_SECONDS = 0.05
_WARNING_SECONDS = 60
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)
_TOO_LARGE = b"HTTP/1.1 431 Request Header Fields Too Large\r\nContent-Length: 0\r\n\r\n"


@dataclass(frozen=True, kw_only=True)
class Limits:
    connections: int = 96
    idle_seconds: float = 45
    header_bytes: int = 64 << 10
    answer_bytes: int = 24 << 20


class Connections:
    """aiohttp's own sites accept without limit, and do not see a TLS handshake until it ends."""

    def __init__(self, server: web.Server, tls: ssl.SSLContext | None, limits: Limits) -> None:
        self.server, self.tls, self.limits = server, tls, limits
        self._open: dict[Connection, asyncio.Task[None]] = {}  # Oldest first.
        self._next_warning = 0.0
        self._most = limits.connections
        if hasattr(os, "sysconf"):  # Each watch needs a file descriptor too.
            self._most = min(self._most, os.sysconf("SC_OPEN_MAX") // 4)
        make_request = server.request_factory

        def begin(
            message: RawRequestMessage, body: StreamReader, connection: Any, *rest: Any
        ) -> web.BaseRequest:
            return make_request(connection.begin(message, body), body, connection, *rest)

        server.request_factory = begin

    async def accept(self, listener: socket.socket) -> None:
        while True:
            try:
                client, address = await asyncio.get_running_loop().sock_accept(listener)
            except ConnectionError:
                continue
            except OSError as error:
                self._warn(f"cannot accept a connection: {error.strerror}")
                await asyncio.sleep(_GRACE_SECONDS)
                continue
            connection = Connection(self, client, peer=address[0])
            self._open[connection] = asyncio.create_task(self._serve(connection))
            await asyncio.sleep(0)
            await self._make_room()

    def drop(self, connection: "Connection") -> None:
        if task := self._open.pop(connection, None):
            task.cancel()

    def drop_all(self) -> None:
        for connection in list(self._open):
            self.drop(connection)

    def limit_answers(self) -> None:
        """Drops the readers that have been stalled longest. One answer may have any size."""
        readers = sorted((c for c in self._open if c.answer), key=lambda c: c.progress)
        while True:
            sizes = {id(reader.answer): len(reader.answer) for reader in readers}
            if len(sizes) <= 1 or sum(sizes.values()) <= self.limits.answer_bytes:
                return
            self._warn("too many unread answers: dropping the slowest readers", readers[0])
            self.drop(readers.pop(0))

    async def _serve(self, connection: "Connection") -> None:
        try:
            await connection.serve()
        finally:
            self._open.pop(connection, None)

    async def _make_room(self) -> None:
        """Drops the oldest of the largest crowd, so that a flood displaces only its own kind."""
        while len(self._open) > self._most:
            peers = Counter(c.peer for c in self._open)
            crowds = Counter((c.peer, c.path) for c in self._open)
            oldest = max(self._open, key=lambda c: (peers[c.peer], crowds[c.peer, c.path]))
            if (grace := oldest.opened + _GRACE_SECONDS - time.monotonic()) > 0:
                await asyncio.sleep(grace)  # Newcomers wait in the kernel's queue.
            else:
                self._warn("too many connections: dropping the oldest", oldest)
                self.drop(oldest)

    def _warn(self, problem: str, about: "Connection | None" = None) -> None:
        if time.monotonic() >= self._next_warning:
            self._next_warning = time.monotonic() + _WARNING_SECONDS
            log.warning(problem, extra={"peer": about.peer} if about else {})


class Connection(web.RequestHandler):
    def __init__(self, among: Connections, client: socket.socket, peer: str) -> None:
        super().__init__(
            among.server,
            loop=asyncio.get_running_loop(),
            logger=log,
            access_log=None,  # type: ignore[arg-type]
            read_bufsize=_BUFFER_BYTES,
        )
        self.peer = peer
        self.path: str | None = None  # Of the request that is being answered.
        self.answer = b""
        self.opened = self.progress = time.monotonic()
        self._among, self._client = among, client
        self._lost = asyncio.Event()
        self._idle: asyncio.TimerHandle | None = None
        self._received = 0
        self._body: StreamReader | None = None

    async def serve(self) -> None:
        """Ends when the connection does. Cancelling it cuts the connection."""
        self._set_path(None)
        transport = None
        try:
            with suppress(OSError):  # A failed handshake.
                transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: self, self._client, ssl=self._among.tls
                )
                transport.set_write_buffer_limits(_BUFFER_BYTES)
                await self._lost.wait()
        finally:
            self._stop_idling()
            if transport and self._client.fileno() != -1:
                with suppress(OSError):  # Or the kernel would keep what is unsent, at our cost.
                    self._client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
                transport.abort()

    def drop(self) -> None:
        self._among.drop(self)

    def hold(self, answer: bytes) -> None:
        self.answer, self.progress = answer, time.monotonic()
        self._among.limit_answers()

    def begin(self, message: RawRequestMessage, body: StreamReader) -> RawRequestMessage:
        self._set_path(message.path.partition("?")[0])
        self._received = self._header_bytes
        self._body = None if body is EMPTY_PAYLOAD else body
        if self._received > self._among.limits.header_bytes / 2:  # End it politely, in time.
            return message._replace(should_close=True)
        return message

    async def finish_response(
        self, request: web.BaseRequest, resp: web.StreamResponse, start_time: float | None
    ) -> tuple[web.StreamResponse, bool]:
        self._set_path(None)
        return await super().finish_response(request, resp, start_time)

    def data_received(self, data: bytes) -> None:
        # aiohttp alone would queue 32 pipelined requests with a megabyte of headers each.
        if data and self._header_bytes > self._among.limits.header_bytes:
            if self.transport and self.path is None:
                self.transport.write(_TOO_LARGE)
            self.drop()
        else:
            self._received += len(data)
            super().data_received(data)

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self._lost.set()

    @property
    def _header_bytes(self) -> int:
        return self._received - (self._body.total_raw_bytes if self._body else 0)

    def _set_path(self, path: str | None) -> None:
        self.path = path
        self._stop_idling()
        if path is None and not self._lost.is_set():
            seconds = self._among.limits.idle_seconds
            self._idle = asyncio.get_running_loop().call_later(seconds, self.drop)

    def _stop_idling(self) -> None:
        if self._idle:
            self._idle.cancel()


async def listen(host: str | None, port: int) -> list[socket.socket]:
    """A socket for each of the host's addresses, bound as asyncio does it."""
    loop = asyncio.get_running_loop()
    async with await loop.create_server(asyncio.Protocol, host, port, start_serving=False) as bound:
        listeners = [listener.dup() for listener in bound.sockets]
    for listener in listeners:
        # Connections inherit these. Linux would let each grow to megabytes, and charge the pod.
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _BUFFER_BYTES // 2)
        listener.listen(_BACKLOG)
    return listeners
