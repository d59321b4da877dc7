"""The one route that takes input: audit events, from the API server or from a log shipper."""

import asyncio
from collections.abc import Callable

from aiohttp import web
from aiohttp.http import HttpProcessingError

from kube_resize_exporter.kube.decode import audit_events
from kube_resize_exporter.kube.schema import AuditEvent

PATH = "/api/v1/audit"
MAX_BODY_BYTES = 12 << 20  # An API server that truncates its batches keeps them under 10 MiB.
_BUDGET_BYTES = 16 << 20  # For all the bodies that are being read.
_READ_SECONDS = 30


def audit_route(receive: Callable[[list[AuditEvent]], None]) -> web.RouteDef:
    buffered = 0

    async def take(request: web.Request) -> web.Response:
        nonlocal buffered
        _check_size(request.content_length or 0)
        body = bytearray()
        try:
            async with asyncio.timeout(_READ_SECONDS):
                async for chunk in request.content.iter_any():  # Already decompressed.
                    body += chunk
                    buffered += len(chunk)
                    _check_size(len(body))
                    if buffered > _BUDGET_BYTES:
                        busy = "too many audit events are arriving at once\n"
                        raise web.HTTPTooManyRequests(text=busy, headers={"Retry-After": "1"})
            events = audit_events(body)
        except TimeoutError:
            raise web.HTTPRequestTimeout(text=f"the body took over {_READ_SECONDS} s\n") from None
        except (web.RequestPayloadError, HttpProcessingError, ConnectionError):
            raise web.HTTPBadRequest(text="the body is cut off or badly encoded\n") from None
        except ValueError as error:
            raise web.HTTPBadRequest(text=f"these are not audit events: {error}\n") from None
        finally:
            buffered -= len(body)
        receive(events)
        return web.Response()

    return web.post(PATH, take)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        problem = f"the body is over {MAX_BODY_BYTES >> 20} MiB: send smaller batches\n"
        raise web.HTTPRequestEntityTooLarge(MAX_BODY_BYTES, size, text=problem)
