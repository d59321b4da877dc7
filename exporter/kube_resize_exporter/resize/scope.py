"""The part of a cluster that one exporter answers for."""

import hashlib
from dataclasses import dataclass, field

from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.selector import LabelSelector


@dataclass(frozen=True, kw_only=True)
class Scope:
    namespaces: frozenset[str] = frozenset()  # Empty means all.
    excluded_namespaces: frozenset[str] = frozenset()
    selector: LabelSelector = field(default_factory=LabelSelector)
    shard: int = 0
    total_shards: int = 1

    @property
    def sees_whole_nodes(self) -> bool:
        return not (self.namespaces or self.excluded_namespaces or self.selector)

    def has_namespace(self, namespace: str) -> bool:
        included = not self.namespaces or namespace in self.namespaces
        return included and namespace not in self.excluded_namespaces

    def has_node(self, node: str) -> bool:
        """Shards split by node, so that each node's figures stay whole."""
        if self.total_shards == 1:
            return True
        # Every replica of every release must agree on this hash.
        digest = hashlib.blake2b(node.encode(), digest_size=8).digest()
        return int.from_bytes(digest) % self.total_shards == self.shard

    def pod_collections(self) -> list[Collection]:
        """One for each named namespace, which needs only a Role there, or one for the cluster."""
        if self.namespaces:
            namespaces = sorted(self.namespaces - self.excluded_namespaces)
            return [Collection("pods", name, self.selector.text) for name in namespaces]
        # No selector on the phase: a pod that finished would look like one that was deleted.
        excluded = ",".join(f"metadata.namespace!={n}" for n in sorted(self.excluded_namespaces))
        return [Collection("pods", "", self.selector.text, excluded)]
