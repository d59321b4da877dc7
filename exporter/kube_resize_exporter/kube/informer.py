"""Keeps a store in step with a collection: list it, then watch from the list's version."""

import asyncio
import logging
import math
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Generic, NoReturn, Protocol, TypeVar

from kube_resize_exporter.kube.backoff import Backoff
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.decode import Decoder, Lines, Page, T
from kube_resize_exporter.kube.errors import ApiError, ExpiredError, Reason
from kube_resize_exporter.kube.health import WatchHealth
from kube_resize_exporter.kube.schema import Unreadable

log = logging.getLogger(__name__)

_PAGE_SIZE = 500
_SHORTEST_EMPTY_WATCH_SECONDS = 0.5
_HEALTHY_WATCH_SECONDS = 120
_REPEAT_WARNING_SECONDS = 300

_Stored = TypeVar("_Stored", contravariant=True)


class Listing(Protocol[_Stored]):
    """A list in the making. Dropping it without `commit` leaves the store as it was."""

    def add(self, item: _Stored | Unreadable) -> None: ...
    def commit(self, now: float) -> None: ...


class Store(Protocol[_Stored]):
    def listing(self, namespace: str) -> Listing[_Stored]: ...
    def update(self, item: _Stored | Unreadable, now: float) -> None: ...
    def delete(self, item: _Stored | Unreadable, now: float) -> None: ...


async def list_pages(
    client: Client,
    collection: Collection,
    decoder: Decoder[T],
    before_retry: Callable[[ApiError], Awaitable[None]],
) -> AsyncIterator[Page[T | Unreadable]]:
    """A consistent list. A page is retried in place: restarting a throttled list may never end."""
    query = {**collection.query, "limit": str(_PAGE_SIZE)}
    while True:
        try:
            page = decoder.page(await client.get(collection.path, query))
        except ApiError as error:
            if isinstance(error, ExpiredError) or not error.transient:
                raise
            await before_retry(error)
            continue
        yield page
        if not page.metadata.next_page:
            return
        query["continue"] = page.metadata.next_page


class Informer(Generic[T]):
    def __init__(
        self,
        client: Client,
        collection: Collection,
        decoder: Decoder[T],
        store: Store[T],
        *,
        watch_timeout: float,
        backoff: Backoff,
    ) -> None:
        self.health = WatchHealth(collection.resource, collection.namespace, watch_timeout)
        self._client = client
        self._collection = collection
        self._decoder: Decoder[T] = decoder
        self._store: Store[T] = store
        self._backoff = backoff
        self._version: str | None = None
        self._warned_at = -math.inf

    async def run(self) -> NoReturn:
        """Outlasts every ApiError. Anything else is a bug, and must take the process down."""
        while True:
            try:
                await (self._list() if self._version is None else self._watch(self._version))
            except ExpiredError as error:
                log.info("listing %s again: %s", self._collection, error)
                self._version = None
                await asyncio.sleep(self._backoff.delay())
            except ApiError as error:
                await self._back_off(error)

    async def _list(self) -> None:
        listing = self._store.listing(self._collection.namespace)
        count = 0
        async for page in list_pages(self._client, self._collection, self._decoder, self._back_off):
            for item in page.items or ():
                listing.add(item)
                count += 1
        # Items are not in version order, so only the list's own version is safe to watch from.
        if not page.metadata.resource_version:
            raise ApiError(Reason.MALFORMED, "the list has no resourceVersion")
        listing.commit(time.time())
        self._version = page.metadata.resource_version
        self.health.lists += 1
        self._note_contact(time.time())
        log.info("listed %s", self._collection, extra={"count": count})

    async def _watch(self, version: str) -> None:
        timeout = math.ceil(self.health.timeout)
        query = {
            **self._collection.query,
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(timeout),
        }
        opened = time.monotonic()
        lines = Lines()
        try:
            # A half-open connection never delivers the server's timeout, so we keep our own.
            async with self._client.open(
                self._collection.path, query, silence=timeout * 1.1
            ) as response:
                self.health.up = True
                async for chunk in response.content.iter_any():
                    for line in lines.feed(chunk):
                        self._deliver(line)
                    await asyncio.sleep(0)  # A flood of events must not starve the web server.
        finally:
            lasted = time.monotonic() - opened
            if self._version != version or lasted > _HEALTHY_WATCH_SECONDS:
                self._backoff.reset()
        if lasted < _SHORTEST_EMPTY_WATCH_SECONDS:
            if self._version == version:
                raise ApiError(Reason.CONNECTION, "the watch ended as soon as it began")
            await asyncio.sleep(self._backoff.delay())
        self._backoff.reset()
        self._note_contact(time.time())

    def _deliver(self, line: bytes | None) -> None:
        event = self._decoder.event(line)
        now = time.time()
        if event.type == "DELETED":
            self._store.delete(event.object, now)
        elif event.type != "BOOKMARK":
            self._store.update(event.object, now)
        self.health.events += event.type != "BOOKMARK"
        self._version = event.object.metadata.resource_version or self._version
        if event.type:  # A proxy's error page, say, is no news from the API server.
            self._note_contact(now)

    def _note_contact(self, now: float) -> None:
        health = self.health
        if health.last_error and health.last_contact:
            log.info("reading %s again", self._collection)
        health.up, health.last_contact, health.last_error = True, now, None

    async def _back_off(self, error: ApiError) -> None:
        health = self.health
        is_news = error.reason is not health.last_error
        if is_news or time.monotonic() > self._warned_at + _REPEAT_WARNING_SECONDS:
            self._warned_at = time.monotonic()
            problem = self._collection.diagnose(error)
            log.warning("cannot read %s, retrying: %s", self._collection, problem)
        health.up, health.last_error = False, error.reason
        health.errors[error.reason] += 1
        await asyncio.sleep(self._backoff.delay(error.retry_after))
