"""What each node offers to its pods."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from kube_resize_exporter.kube.schema import Metadata, Node, Unreadable
from kube_resize_exporter.resize.amounts import Amounts, Values
from kube_resize_exporter.resize.quantity import QuantityError
from kube_resize_exporter.resize.scope import Scope
from kube_resize_exporter.resize.skipped import Skipped


@dataclass(frozen=True, slots=True)
class NodeInfo:
    allocatable: Amounts | None  # None until the kubelet has reported it.
    kubelet_version: str
    container_runtime: str


class Nodes:
    """The informer's store of nodes. Pods name their node, so the name is the key."""

    def __init__(self, scope: Scope, on_skip: Callable[[Unreadable], None]) -> None:
        self.by_name: dict[str, NodeInfo] = {}
        self.skipped = Skipped(on_skip)
        self._scope = scope

    def update(self, item: Node | Unreadable, now: float) -> None:
        if info := self.read(item):
            self.by_name[item.metadata.name] = info

    def delete(self, item: Node | Unreadable, now: float) -> None:
        self.by_name.pop(item.metadata.name, None)
        self.skipped.discard(item.metadata.key)

    def listing(self, namespace: str) -> "NodeListing":
        return NodeListing(self)

    def read(self, item: Node | Unreadable) -> NodeInfo | None:
        """The node, or its last good version if it cannot be read."""
        name = item.metadata.name
        if name and not self._scope.has_node(name):
            return None
        if isinstance(item, Node):
            try:
                info = _node_info(item)
            except QuantityError as error:
                item = Unreadable(str(error), Metadata(name, uid=item.metadata.uid))
            else:
                self.skipped.discard(item.metadata.key)
                return info
        self.skipped.add(item)
        return self.by_name.get(name)


class NodeListing:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._by_name: dict[str, NodeInfo] = {}
        self._keys: set[str] = set()

    def add(self, item: Node | Unreadable) -> None:
        self._keys.add(item.metadata.key)
        if info := self._nodes.read(item):
            self._by_name[item.metadata.name] = info

    def commit(self, now: float) -> None:
        self._nodes.by_name = self._by_name
        self._nodes.skipped.keep_only(self._keys)


def _node_info(node: Node) -> NodeInfo:
    offered = Values.parse(node.status.allocatable)
    reported = offered is not None and None not in (offered.cpu, offered.memory)
    return NodeInfo(
        allocatable=offered.over().in_whole_bytes() if offered and reported else None,
        kubelet_version=sys.intern(node.status.node_info.kubelet_version),
        container_runtime=sys.intern(node.status.node_info.container_runtime_version),
    )
