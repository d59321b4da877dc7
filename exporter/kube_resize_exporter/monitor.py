"""Keeps a Cluster current from a live API server."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from kube_resize_exporter.kube.backoff import Backoff
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.decode import NODES, PODS, Decoder
from kube_resize_exporter.kube.errors import ApiError, Reason
from kube_resize_exporter.kube.health import WatchHealth
from kube_resize_exporter.kube.informer import Informer, Store
from kube_resize_exporter.resize.cluster import Cluster, Settings
from kube_resize_exporter.resize.requests import Formula
from kube_resize_exporter.resize.snapshot import Snapshot

log = logging.getLogger(__name__)

_VERSION_CHECK_SECONDS = 600
_EXPIRY_SECONDS = 60


@dataclass(frozen=True)
class View:
    """All that an answer needs, copied so that another thread can render it."""

    snapshot: Snapshot
    watches: list[WatchHealth]
    settings: Settings
    stale: list[WatchHealth]


class Monitor:
    def __init__(
        self,
        client: Client,
        cluster: Cluster,
        *,
        watch_timeout: float,
        watch_nodes: bool = True,
        backoff: Callable[[], Backoff] = Backoff,
    ) -> None:
        self._client = client
        self._cluster = cluster
        self._watch_timeout = watch_timeout
        sources: list[tuple[Collection, Decoder[Any], Store[Any]]] = [
            (pods, PODS, cluster.pods) for pods in cluster.settings.scope.pod_collections()
        ]
        if watch_nodes:
            sources.append((Collection("nodes"), NODES, cluster.nodes))
        self._informers = [
            Informer(client, *source, watch_timeout=watch_timeout, backoff=backoff())
            for source in sources
        ]

    async def run(self) -> None:
        """Never returns. If one task crashes all do, rather than serve frozen numbers."""
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers:
                tasks.create_task(informer.run())
            if self._cluster.formula is None:
                tasks.create_task(self._follow_server_version())
            while True:
                await asyncio.sleep(_EXPIRY_SECONDS)
                self._cluster.pods.expire(time.time())  # Even if nobody scrapes.

    @property
    def ready(self) -> bool:
        """True from the first whole list on. A namespace that we may not read holds none back."""
        pods = [i.health for i in self._informers if i.health.resource == "pods"]
        return (
            self._cluster.formula is not None
            and any(watch.synced for watch in pods)
            and all(watch.synced or watch.errors[Reason.FORBIDDEN] for watch in pods)
        )

    def view(self) -> View:
        now = time.time()
        watches = [replace(i.health, errors=i.health.errors.copy()) for i in self._informers]
        # Even on a quiet cluster a healthy watch ends, which is contact, after its timeout.
        overdue = now - 1.2 * self._watch_timeout
        stale = [
            w for w in watches if (w.last_error and not w.up) or (w.last_contact or now) < overdue
        ]
        return View(self._cluster.snapshot(now), watches, self._cluster.settings, stale)

    async def _follow_server_version(self) -> None:
        backoff = Backoff(longest=5)
        while True:
            try:
                formula = await _server_formula(self._client)
            except ApiError as error:  # The informers meet the same error, and report it.
                await asyncio.sleep(backoff.delay(error.retry_after))
                continue
            if formula is not self._cluster.formula:
                log.info("chose the scheduler formula", extra={"formula": formula})
            self._cluster.formula = formula
            await asyncio.sleep(_VERSION_CHECK_SECONDS)


async def _server_formula(client: Client) -> Formula:
    try:
        return Formula.of_server(await client.version())
    except ApiError as error:
        if error.transient or error.reason in (Reason.UNAUTHORIZED, Reason.CREDENTIALS):
            raise
        log.warning("the server's version is unknown; set --scheduler-formula: %s", error)
        return Formula.SUM_OF_MAXIMA
