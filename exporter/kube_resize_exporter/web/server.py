"""Listens for HTTP until the process is told to stop."""

import asyncio
import logging
import os
import signal
import socket
import ssl
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from aiohttp.http import HttpProcessingError

from kube_resize_exporter.errors import UserError
from kube_resize_exporter.web.address import Address

log = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 2


def run_until_stopped(main: Coroutine[None, None, None]) -> None:
    """SIGTERM and SIGINT unwind `main`, and are a success."""

    async def stoppable() -> None:
        task = asyncio.create_task(main)
        for number in (signal.SIGTERM, signal.SIGINT):
            with suppress(NotImplementedError):  # Windows
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        with suppress(asyncio.CancelledError):
            await task
        log.info("stopped")

    asyncio.run(stoppable())


@asynccontextmanager
async def listening(
    app: web.Application, address: Address, tls: ssl.SSLContext | None = None
) -> AsyncIterator[str]:
    """Serves within the block, and gives the URL."""
    log.addFilter(_is_not_a_bad_request)
    runner = web.AppRunner(app, logger=log, access_log=None, shutdown_timeout=_SHUTDOWN_SECONDS)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host or None, address.port, ssl_context=tls).start()
        except (OSError, UnicodeError) as error:
            raise UserError(f"cannot listen on {address}: {_cause(error)}") from None
        bound = Address(address.host or "localhost", runner.addresses[0][1])
        yield f"{'https' if tls else 'http'}://{bound}"
    finally:
        await runner.cleanup()


async def healthy(request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.errno and not isinstance(error, socket.gaierror):
        return os.strerror(error.errno).lower()
    return str(error)


def _is_not_a_bad_request(record: logging.LogRecord) -> bool:
    """aiohttp quotes the header that it could not parse, which may be a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
