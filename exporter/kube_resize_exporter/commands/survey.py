"""Lists a live cluster once, for `resize-exporter status`."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace

from rich.console import Console

from kube_resize_exporter.errors import UserError
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.credentials import Credentials
from kube_resize_exporter.kube.decode import NODES, PODS, Decoder, T
from kube_resize_exporter.kube.errors import ApiError, Reason
from kube_resize_exporter.kube.informer import list_pages
from kube_resize_exporter.kube.schema import Unreadable
from kube_resize_exporter.resize.amounts import Amounts
from kube_resize_exporter.resize.cluster import Cluster, Settings
from kube_resize_exporter.resize.snapshot import Snapshot
from kube_resize_exporter.resize.states import State

log = logging.getLogger(__name__)

_MAX_THROTTLES = 10


async def survey(credentials: Credentials, cluster: Cluster) -> Snapshot:
    async with Client(credentials, compress=True) as client:
        for pods in cluster.settings.scope.pod_collections():
            try:
                await _list(client, pods, PODS, cluster.pods.update)
            except ApiError as error:
                raise UserError(f"cannot list {pods}: {pods.diagnose(error)}") from None
        held: dict[str, Amounts] = {}
        try:
            if cluster.pods.episodes:
                await _list(client, Collection("nodes"), NODES, cluster.nodes.update)
                held = await _held_behind_filters(client, cluster)
        except ApiError as error:
            log.warning("shortfalls are left out: %s", error)
    snapshot = cluster.snapshot(time.time())
    return replace(snapshot, held={**snapshot.held, **held})


async def _held_behind_filters(client: Client, cluster: Cluster) -> dict[str, Amounts]:
    """A deferred pod's shortfall depends on all its neighbours, whatever their namespace."""
    if cluster.settings.scope.sees_whole_nodes:
        return {}
    episodes = cluster.pods.episodes.values()
    crowded = {e.seen.ref.node for e in episodes if State.DEFERRED in e.states}
    neighbours = Cluster(Settings())
    neighbours.nodes = cluster.nodes
    for node in sorted(crowded):
        on_node = Collection("pods", field_selector=f"spec.nodeName={node}")
        await _list(client, on_node, PODS, neighbours.pods.update)
    held = neighbours.snapshot(time.time()).held
    return {node: amounts for node, amounts in held.items() if node in crowded}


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
