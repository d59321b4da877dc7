"""Just enough of an API server for an informer: lists, watches and /version."""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aiohttp import web

Object = dict[str, Any]

_REMEMBERED_EVENTS = 10_000


class _Event(NamedTuple):
    resource: str
    namespace: str
    line: bytes


class ApiServer:
    def __init__(self) -> None:
        self.objects: dict[str, dict[str, Object]] = {"pods": {}, "nodes": {}}
        self.version = 1
        self.git_version = "v1.34.3"
        self.events: deque[_Event] = deque(maxlen=_REMEMBERED_EVENTS)
        self._news = asyncio.Event()

    def app(self) -> web.Application:
        app = web.Application()
        app.add_routes(
            [
                web.get("/version", self._version),
                web.get("/api/v1/{resource:pods|nodes}", self._collection),
                web.get("/api/v1/namespaces/{namespace}/{resource:pods}", self._collection),
            ]
        )
        return app

    def put(self, item: Object) -> None:
        stored = self.objects[_resource(item)]
        action = "MODIFIED" if item["metadata"]["uid"] in stored else "ADDED"
        stored[item["metadata"]["uid"]] = self._announce(action, item)

    def delete(self, item: Object) -> None:
        if self.objects[_resource(item)].pop(item["metadata"]["uid"], None):
            self._announce("DELETED", item)

    def _announce(self, action: str, item: Object) -> Object:
        self.version += 1
        item = {**item, "metadata": {**item["metadata"], "resourceVersion": str(self.version)}}
        line = json.dumps({"type": action, "object": item}).encode() + b"\n"
        self.events.append(_Event(_resource(item), _namespace(item), line))
        self._news.set()
        self._news = asyncio.Event()
        return item

    async def _version(self, request: web.Request) -> web.Response:
        return web.json_response({"gitVersion": self.git_version})

    async def _collection(self, request: web.Request) -> web.StreamResponse:
        if request.query.get("watch") not in ("true", "1"):
            return await self.list(request)
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        with suppress(TimeoutError, ConnectionError):
            await response.prepare(request)
            async with asyncio.timeout(int(request.query.get("timeoutSeconds", 1800))):
                async for data in self.watch(request):
                    await response.write(data)
        return response

    async def list(self, request: web.Request) -> web.Response:
        """The demo's cluster fits on one page."""
        metadata = {"resourceVersion": str(self.version)}
        return web.json_response({"metadata": metadata, "items": self.matching(request)})

    def matching(self, request: web.Request) -> Sequence[Object]:
        namespace = request.match_info.get("namespace")
        items = self.objects[request.match_info["resource"]].values()
        return [item for item in items if namespace in (None, _namespace(item))]

    async def watch(self, request: web.Request) -> AsyncIterator[bytes]:
        resource, namespace = request.match_info["resource"], request.match_info.get("namespace")
        sent = int(request.query.get("resourceVersion") or self.version)
        while True:
            news = self._news
            # Versions are consecutive, so the unsent events are the last few.
            unsent, sent = self.version - sent, self.version
            if unsent > len(self.events):
                expired = {"kind": "Status", "code": 410, "message": "too old resource version"}
                yield json.dumps({"type": "ERROR", "object": expired}).encode() + b"\n"
                return
            for event in [self.events[index] for index in range(-unsent, 0)]:
                if event.resource == resource and namespace in (None, event.namespace):
                    yield event.line
            await news.wait()


def _resource(item: Object) -> str:
    return f"{item['kind'].lower()}s"


def _namespace(item: Object) -> str:
    return str(item["metadata"].get("namespace", ""))
