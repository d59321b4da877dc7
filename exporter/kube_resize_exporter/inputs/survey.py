"""Lists a live cluster once, for `resize-exporter status`."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rich.console import Console

from kube_resize_exporter.cluster.pods import Pods
from kube_resize_exporter.cluster.scope import Scope
from kube_resize_exporter.cluster.state import Cluster
from kube_resize_exporter.errors import UserError
from kube_resize_exporter.inputs.absence import check_namespace, no_such_pods
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.credentials import Credentials
from kube_resize_exporter.kube.decode import NODES, PODS, Decoder, T
from kube_resize_exporter.kube.errors import ApiError, ExpiredError, Reason
from kube_resize_exporter.kube.informer import Listing, list_pages
from kube_resize_exporter.kube.schema import Pod, Unreadable
from kube_resize_exporter.vocabulary import State

log = logging.getLogger(__name__)

_LONGEST_WAIT_FOR_A_PAGE_SECONDS = 120
_MAX_EXPIRIES = 3


async def survey(
    credentials: Credentials, scope: Scope, cluster: Cluster, name: str = ""
) -> set[str]:
    """Publishes the scope's pods, or those of one name, and what explains their resizes.

    Returns those pods' keys.
    """
    found = 0
    async with Client(credentials, compress=True) as client:
        for pods in scope.pod_collections():
            start = partial(cluster.pods.listing, pods.namespace)
            try:
                count = await _list(client, pods.named(name) if name else pods, PODS, start)
            except ApiError as error:
                raise UserError(f"cannot list {pods}: {pods.diagnose(error)}") from None
            if not count:
                await check_namespace(client, pods.namespace)
            found += count
        if name and not found:
            raise no_such_pods(scope, [name])
        keys = set(cluster.pods.tracked)
        episodes = cluster.pods.episodes.values()
        crowded = {e.seen.ref.node for e in episodes if State.DEFERRED in e.states}
        try:
            if episodes:
                await _list(client, Collection("nodes"), NODES, partial(cluster.nodes.listing, ""))
            # A deferred pod's shortfall depends on all its neighbours, whatever their namespace.
            for node in () if scope.sees_whole_nodes and not name else sorted(crowded):
                neighbours = Collection("pods", field_selector=f"spec.nodeName={node}")
                await _list(client, neighbours, PODS, partial(_Additions, cluster.pods))
        except ApiError as error:
            log.warning("shortfalls are left out: %s", error)
            cluster.sees_whole_nodes = False
    return keys


class _Additions:
    """A listing of some of the pods, which leaves the others as they are."""

    def __init__(self, pods: Pods) -> None:
        self._pods = pods
        self._items: list[Pod | Unreadable] = []

    def add(self, item: Pod | Unreadable) -> None:
        self._items.append(item)

    def commit(self, now: float, *, restored: bool = False) -> None:
        for item in self._items:
            self._pods.update(item, now)


async def _list(
    client: Client, collection: Collection, decoder: Decoder[T], start: Callable[[], Listing[T]]
) -> int:
    """Returns its length. A list that expires between two pages is dropped, and begun again."""
    for _ in range(_MAX_EXPIRIES):
        with suppress(ExpiredError):
            return await _fill(client, collection, decoder, start())
    return await _fill(client, collection, decoder, start())


async def _fill(
    client: Client, collection: Collection, decoder: Decoder[T], listing: Listing[T]
) -> int:
    count, waited = 0, 0.0
    progress = Console(stderr=True).status(f"Listing {collection}")

    async def wait_if_throttled(error: ApiError) -> None:
        nonlocal waited
        seconds = max(error.retry_after, 1)
        waited += seconds
        if error.reason is not Reason.THROTTLED or waited > _LONGEST_WAIT_FOR_A_PAGE_SECONDS:
            raise error
        progress.update(f"Listing {collection}: {count:,} so far, throttled")
        await asyncio.sleep(seconds)

    with progress:
        async for page in list_pages(client, collection, decoder, wait_if_throttled):
            waited = 0
            for item in page.items or ():
                listing.add(item)
                count += 1
            progress.update(f"Listing {collection}: {count:,} so far")
    listing.commit(time.time())
    return count
