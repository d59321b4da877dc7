"""Lists a live cluster once, for `resize-exporter status`."""

import asyncio
import logging
import time
from collections.abc import Callable

from rich.console import Console

from kube_resize_exporter.cluster.scope import Scope
from kube_resize_exporter.cluster.state import Cluster
from kube_resize_exporter.errors import UserError
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.credentials import Credentials
from kube_resize_exporter.kube.decode import NODES, PODS, Decoder, T
from kube_resize_exporter.kube.errors import ApiError, Reason
from kube_resize_exporter.kube.informer import list_pages
from kube_resize_exporter.kube.schema import Unreadable
from kube_resize_exporter.vocabulary import State

log = logging.getLogger(__name__)

_MAX_THROTTLES = 10


async def survey(credentials: Credentials, scope: Scope, cluster: Cluster) -> set[str]:
    """Publishes the scope's pods, and what explains their resizes. Returns those pods' keys."""
    async with Client(credentials, compress=True) as client:
        for pods in scope.pod_collections():
            try:
                await _list(client, pods, PODS, cluster.pods.update)
            except ApiError as error:
                raise UserError(f"cannot list {pods}: {pods.diagnose(error)}") from None
        keys = set(cluster.pods.tracked)
        episodes = cluster.pods.episodes.values()
        crowded = {e.seen.ref.node for e in episodes if State.DEFERRED in e.states}
        try:
            if episodes:
                await _list(client, Collection("nodes"), NODES, cluster.nodes.update)
            # A deferred pod's shortfall depends on all its neighbours, whatever their namespace.
            for node in () if scope.sees_whole_nodes else sorted(crowded):
                neighbours = Collection("pods", field_selector=f"spec.nodeName={node}")
                await _list(client, neighbours, PODS, cluster.pods.update)
        except ApiError as error:
            log.warning("shortfalls are left out: %s", error)
            cluster.sees_whole_nodes = False
    return keys


async def _list(
    client: Client,
    collection: Collection,
    decoder: Decoder[T],
    update: Callable[[T | Unreadable, float], None],
) -> None:
    count = throttles = 0

    async def wait_if_throttled(error: ApiError) -> None:
        nonlocal throttles
        throttles += 1
        if error.reason is not Reason.THROTTLED or throttles > _MAX_THROTTLES:
            raise error
        await asyncio.sleep(min(error.retry_after or 1, 10))

    with Console(stderr=True).status(f"Listing {collection}") as progress:
        async for page in list_pages(client, collection, decoder, wait_if_throttled):
            for item in page.items or ():
                update(item, time.time())
                count += 1
            progress.update(f"Listing {collection}: {count:,} so far")
