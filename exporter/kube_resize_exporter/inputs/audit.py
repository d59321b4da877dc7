"""Takes audit events as they are delivered, and finds the workload behind each refusal."""

import asyncio
import logging
import re
import time
from collections.abc import Iterable
from typing import NoReturn

from msgspec.structs import replace

from kube_resize_exporter.cluster.recent import Recent
from kube_resize_exporter.cluster.state import Cluster
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.decode import PODS
from kube_resize_exporter.kube.errors import ApiError
from kube_resize_exporter.kube.schema import AuditEvent, Pod
from kube_resize_exporter.resize.observation import workload_of
from kube_resize_exporter.resize.refusal import Refusal, refusal_in

log = logging.getLogger(__name__)

_LOOKUPS_PER_SECOND = 10
_LOOKUP_SECONDS = 5
_LONGEST_WAIT_SECONDS = 60
_CACHED_PODS = 2000
_CACHED_SECONDS = 300
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")


class Auditor:
    """A refusal is counted at once, so no lookup can lose it or hold up the sender."""

    def __init__(self, cluster: Cluster, client: Client) -> None:
        cluster.audited = True
        self._cluster = cluster
        self._client = client
        self._waiting: asyncio.Queue[tuple[Refusal, float]]
        self._waiting = asyncio.Queue(_LOOKUPS_PER_SECOND * _LONGEST_WAIT_SECONDS)
        self._found: Recent[tuple[str, str], tuple[Refusal, float]] = Recent(_CACHED_PODS)

    def receive(self, events: Iterable[AuditEvent]) -> None:
        now = time.time()
        for event in events:
            refusal = refusal_in(event, now)
            if not (refusal and self._cluster.count_refusal(refusal, now)):
                continue
            if (known := self._from_cache(refusal)) or self._waiting.full():
                self._cluster.publish_refusal(known or refusal, now)
            else:
                self._waiting.put_nowait((refusal, time.monotonic() + _LONGEST_WAIT_SECONDS))

    async def run(self) -> NoReturn:
        while True:
            refusal, deadline = await self._waiting.get()
            known = self._from_cache(refusal)
            if ask := not known and time.monotonic() < deadline:
                known = await self._look_up(refusal)
                expires = time.monotonic() + _CACHED_SECONDS
                self._found.put((refusal.namespace, refusal.pod), (known, expires), time.time())
            self._cluster.publish_refusal(known or refusal, time.time())
            await asyncio.sleep(1 / _LOOKUPS_PER_SECOND if ask else 0)

    def _from_cache(self, refusal: Refusal) -> Refusal | None:
        earlier, expires = self._found.get((refusal.namespace, refusal.pod)) or (refusal, 0)
        if expires < time.monotonic():
            return None
        return replace(refusal, workload_type=earlier.workload_type, workload=earlier.workload)

    async def _look_up(self, refusal: Refusal) -> Refusal:
        if not (_NAME.fullmatch(refusal.namespace) and _NAME.fullmatch(refusal.pod)):
            return refusal
        # A list of one, since we are allowed to list pods and not to get them.
        pods = Collection("pods", refusal.namespace, field_selector=f"metadata.name={refusal.pod}")
        try:
            async with asyncio.timeout(_LOOKUP_SECONDS):
                found = PODS.page(await self._client.get(pods.path, pods.query)).items
        except (ApiError, TimeoutError) as error:
            problem = pods.diagnose(error) if isinstance(error, ApiError) else "no answer in time"
            log.warning("cannot find the workload of a refused resize: %s", problem)
            return refusal
        for pod in found or ():
            if isinstance(pod, Pod) and pod.metadata.name == refusal.pod:
                kind, name = workload_of(pod.metadata)
                return replace(refusal, workload_type=kind, workload=name)
        return refusal
