"""Everything that we know of a cluster: its pods and its nodes."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kube_resize_exporter.kube.schema import Unreadable
from kube_resize_exporter.resize.amounts import NOTHING
from kube_resize_exporter.resize.facts import Fact
from kube_resize_exporter.resize.ledger import Ledger
from kube_resize_exporter.resize.nodes import Nodes
from kube_resize_exporter.resize.requests import Formula
from kube_resize_exporter.resize.scope import Scope
from kube_resize_exporter.resize.sighting import PodRef
from kube_resize_exporter.resize.snapshot import Snapshot
from kube_resize_exporter.resize.tracker import Tracker


@dataclass(frozen=True, kw_only=True)
class Settings:
    scope: Scope = field(default_factory=Scope)
    formula: Formula | None = None  # None: ask the server.
    max_detailed_pods: int = 2000
    all_nodes: bool = False
    oom_window: float = 600


class Cluster:
    def __init__(
        self,
        settings: Settings,
        on_fact: Callable[[PodRef, Fact], None] = lambda ref, fact: None,
        on_skip: Callable[[str, Unreadable], None] = lambda kind, item: None,
    ) -> None:
        self.settings = settings
        self.formula = settings.formula
        self.pods = Tracker(
            settings.scope,
            Ledger(capacity=settings.max_detailed_pods),
            oom_window=settings.oom_window,
            on_fact=on_fact,
            on_skip=lambda item: on_skip("pod", item),
        )
        self.nodes = Nodes(settings.scope, on_skip=lambda item: on_skip("node", item))

    def snapshot(self, now: float) -> Snapshot:
        pods = self.pods
        pods.expire(now)
        whole_nodes = self.nodes.by_name if self.settings.scope.sees_whole_nodes else ()
        # A pod that was never readable holds an unknown share of its node.
        unknown = {p.node_name for key, p in pods.skipped.current.items() if key not in pods.pods}
        held = pods.totals.held_by_node
        formula = self.formula or Formula.SUM_OF_MAXIMA
        return Snapshot(
            time=now,
            formula=formula,
            tracked_pods=len(pods.pods),
            episodes=list(pods.episodes.values()),
            namespaces=pods.totals.by_namespace(formula),
            nodes=self.nodes.by_name.copy(),
            held={node: held.get(node, NOTHING) for node in whole_nodes if node not in unknown},
            counts=pods.ledger.counts(),
            skipped={"pods": pods.skipped.count, "nodes": self.nodes.skipped.count},
        )
