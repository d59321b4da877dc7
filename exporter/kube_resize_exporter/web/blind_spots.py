"""Tells "nothing is wrong there" from "we cannot see there"."""

from difflib import get_close_matches
from typing import NamedTuple

from kube_resize_exporter.cluster.scope import Scope
from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.web.query import Query


class BlindSpot(NamedTuple):
    headline: str
    reason: str
    parameter: str
    near: list[str]  # Values of that parameter which may have been meant.


def describe_scope(scope: Scope) -> str:
    parts = [_namespaces(scope)]
    if scope.selector:
        parts.append(f"pods matching {scope.selector.text}")
    is_split = scope.total_shards > 1
    parts.append(f"shard {scope.shard} of {scope.total_shards}" if is_split else "not sharded")
    return " · ".join(parts)


def blind_spot(snapshot: Snapshot, query: Query) -> BlindSpot | None:
    return _of_namespace(snapshot, query.namespace) or _of_node(snapshot, query.node)


def _of_namespace(snapshot: Snapshot, name: str) -> BlindSpot | None:
    scope = snapshot.settings.scope
    if not name or name in snapshot.namespaces:
        return None
    headline = f"No pod is known in namespace {name}."
    if not scope.has_namespace(name):
        headline = f"Namespace {name} is not watched."
        reason = f"This exporter covers {_namespaces(scope)}."
    elif snapshot.counts.reach.watched_since(name) is None:
        headline = f"Namespace {name} cannot be read."
        reason = "The exporter has never been able to list its pods; its log says why."
    elif scope.selector or scope.total_shards > 1:
        reason = "The name is mistyped, or none of its pods is in this exporter's scope and shard."
    elif name in snapshot.namespace_labels:
        reason = "It exists, and no pod runs in it."
    else:
        reason = "It would be watched, so the name is mistyped or no pod runs in it."
    return BlindSpot(headline, reason, "namespace", get_close_matches(name, snapshot.namespaces))


def _of_node(snapshot: Snapshot, name: str) -> BlindSpot | None:
    if not name or name in snapshot.nodes:
        return None
    if not snapshot.settings.scope.has_node(name):
        reason = "If it exists, it belongs to another shard."
        return BlindSpot(f"Node {name} is not watched.", reason, "node", [])
    if any(episode.seen.ref.node == name for episode in snapshot.episodes.values()):
        return None
    reason = "The name is mistyped, or the node is gone."
    if not any(watch.resource == "nodes" and watch.synced for watch in snapshot.watches):
        reason = "The exporter does not read nodes, and no outstanding resize names this one."
    return BlindSpot(f"Node {name} is not known.", reason, "node", [])


def _namespaces(scope: Scope) -> str:
    if scope.namespaces:
        return f"only {_listed(scope.namespaces - scope.excluded_namespaces)}"
    if scope.excluded_namespaces:
        return f"all namespaces but {_listed(scope.excluded_namespaces)}"
    return "all namespaces"


def _listed(names: frozenset[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(sorted(names)[:most]) + more
