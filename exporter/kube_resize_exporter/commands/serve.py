"""`resize-exporter serve`."""

import gc
import logging
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from kube_resize_exporter.address import Address
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.credentials import Credentials
from kube_resize_exporter.kube.errors import ApiError
from kube_resize_exporter.logs import log_fact, log_skip
from kube_resize_exporter.monitor import Monitor
from kube_resize_exporter.resize.cluster import Cluster, Settings
from kube_resize_exporter.version import VERSION
from kube_resize_exporter.web.auth import auth_filter
from kube_resize_exporter.web.routes import exporter_app
from kube_resize_exporter.web.server import listening
from kube_resize_exporter.web.tls import reloading_context

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Serving:
    address: Address
    watch_timeout: float = 300
    watch_nodes: bool = True
    tls_files: tuple[Path, Path] | None = None
    auth_filter: bool = False


async def serve(credentials: Credentials, settings: Settings, serving: Serving) -> None:
    async with exporter(credentials, settings, serving) as (monitor, url):
        log.info("serving", extra={"url": url, "version": VERSION})
        if serving.auth_filter and not serving.tls_files:
            log.warning("--auth-filter without TLS: tokens cross the network in the clear")
        await monitor.run()


@asynccontextmanager
async def exporter(
    credentials: Credentials, settings: Settings, serving: Serving
) -> AsyncIterator[tuple[Monitor, str]]:
    """Listens within the block. The caller runs the monitor."""
    # While a thread renders a scrape, the event loop waits this long after each system call.
    sys.setswitchinterval(0.001)
    gc.freeze()  # Spares every later collection the libraries, which also keeps it short.
    tls = reloading_context(*serving.tls_files) if serving.tls_files else None
    with suppress(ApiError):  # A broken configuration ends us now. A plugin may yet recover.
        await credentials.get()
    async with Client(credentials) as client:
        monitor = Monitor(
            client,
            Cluster(settings, on_fact=log_fact, on_skip=log_skip),
            watch_timeout=serving.watch_timeout,
            watch_nodes=serving.watch_nodes,
        )
        app = exporter_app(monitor, [auth_filter(client)] if serving.auth_filter else [])
        async with listening(app, serving.address, tls) as url:
            yield monitor, url
