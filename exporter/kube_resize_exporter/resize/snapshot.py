"""The cluster at one instant. Cheap to take, and safe to read from another thread."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from kube_resize_exporter.resize.amounts import NOTHING, Amounts
from kube_resize_exporter.resize.episode import Episode
from kube_resize_exporter.resize.ledger import Counts
from kube_resize_exporter.resize.nodes import NodeInfo
from kube_resize_exporter.resize.requests import Formula
from kube_resize_exporter.resize.sighting import PodRef
from kube_resize_exporter.resize.states import APPLYING, State
from kube_resize_exporter.resize.totals import NamespaceRequests


class Outstanding(msgspec.Struct, frozen=True, gc=False):
    """A pod in any resize state, with its requests in whole bytes."""

    episode: Episode
    desired: Amounts
    allocated: Amounts
    actual: Amounts
    effective: Amounts
    node: NodeInfo | None
    excess: Amounts  # By how much the pod is larger than its node.
    to_free: Amounts  # What a deferred pod needs freed on its node, as far as we know.

    @property
    def ref(self) -> PodRef:
        return self.episode.seen.ref

    @property
    def gap(self) -> Amounts:
        return self.effective - self.desired

    @property
    def unmet(self) -> Amounts:
        return (self.desired - self.actual).at_least(NOTHING)

    @property
    def shortfall(self) -> Amounts:
        """No amount of freeing helps a pod that is larger than its node."""
        excess, to_free = self.excess, self.to_free
        return Amounts(excess.cpu or to_free.cpu, excess.memory or to_free.memory)


@dataclass(slots=True)
class Backlog:
    """Sums over outstanding pods."""

    pods: int = 0
    states: Counter[State] = field(default_factory=Counter)
    over: Amounts = NOTHING
    under: Amounts = NOTHING
    unmet: Amounts = NOTHING

    @classmethod
    def of(cls, pods: Iterable[Outstanding]) -> "Backlog":
        backlog = cls()
        for pod in pods:
            backlog.pods += 1
            backlog.states.update(stay.state for stay in pod.episode.stays)
            backlog.over += pod.gap.at_least(NOTHING)
            backlog.under += (NOTHING - pod.gap).at_least(NOTHING)
            backlog.unmet += pod.unmet
        return backlog


@dataclass(frozen=True, kw_only=True)
class Snapshot:
    time: float
    formula: Formula
    tracked_pods: int
    episodes: list[Episode]
    namespaces: Mapping[str, NamespaceRequests]
    nodes: Mapping[str, NodeInfo]
    held: Mapping[str, Amounts]  # Only for the nodes whose every pod we can see.
    counts: Counts
    skipped: Mapping[str, int]

    @cached_property
    def outstanding(self) -> list[Outstanding]:
        """Oldest first, in an order that replicas agree on."""
        episodes = sorted(self.episodes, key=lambda episode: (episode.since, episode.seen.ref))
        return [self._outstanding(episode) for episode in episodes]

    def backlogs(self, by: Callable[[PodRef], str]) -> defaultdict[str, Backlog]:
        groups = defaultdict(list)
        for pod in self.outstanding:
            groups[by(pod.ref)].append(pod)
        return defaultdict(Backlog, {name: Backlog.of(pods) for name, pods in groups.items()})

    def headroom(self, node: str) -> Amounts | None:
        allocatable = self.nodes[node].allocatable if node in self.nodes else None
        return allocatable - self.held[node] if allocatable and node in self.held else None

    def _outstanding(self, episode: Episode) -> Outstanding:
        requests, node_name = episode.seen.shape.requests, episode.seen.ref.node
        desired = requests.desired.in_whole_bytes()
        node = self.nodes.get(node_name)
        excess = to_free = NOTHING
        if node and node.allocatable and not episode.states <= APPLYING:
            excess = (desired - node.allocatable).at_least(NOTHING)
        if State.DEFERRED in episode.states and (headroom := self.headroom(node_name)):
            to_free = (desired - requests.held - headroom).at_least(NOTHING)
        return Outstanding(
            episode=episode,
            desired=desired,
            allocated=requests.allocated.in_whole_bytes(),
            actual=requests.actual.in_whole_bytes(),
            effective=requests.effective(self.formula).in_whole_bytes(),
            node=node,
            excess=excess,
            to_free=to_free,
        )
