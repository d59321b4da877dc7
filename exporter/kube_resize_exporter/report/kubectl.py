"""Commands for the reader to paste into a POSIX shell. We run none of them."""

import json
import re
import shlex
from collections.abc import Sequence
from typing import Any

import msgspec

from kube_resize_exporter.resize.observation import PodRef
from kube_resize_exporter.resources.container import Change, Container, Role
from kube_resize_exporter.resources.quantity import spell

KUBECTL = "kubectl"

# Only a file can hold other names, and no quoting keeps kubectl from taking one for a flag.
_NAME = re.compile(r"[a-z0-9][a-z0-9.-]*")
_encode = json.JSONEncoder(separators=(",", ":")).encode  # ASCII only.


class Command(msgspec.Struct, frozen=True, gc=False):
    """One entry of `commands` in the JSON. Its field names are a public interface."""

    title: str
    command: str


def kubectl_for(kubeconfig: object, context: str | None) -> str:
    """How a command must begin to reach the cluster that we were pointed at."""
    flags = {"--kubeconfig": kubeconfig, "--context": context}
    return shlex.join([KUBECTL, *(f"{flag}={value}" for flag, value in flags.items() if value)])


def can_name(pod: PodRef) -> bool:
    return bool(_NAME.fullmatch(pod.namespace) and _NAME.fullmatch(pod.pod))


def patch_of(containers: Sequence[Container], changes: Sequence[Change]) -> str:
    """A strategic merge patch, quoted."""
    by_name: dict[str, dict[str, dict[str, str]]] = {}
    for change in changes:
        values = by_name.setdefault(change.container, {}).setdefault(change.requirement, {})
        values[change.resource] = spell(change.resource, change.new or 0)
    spec: dict[str, Any] = {}
    for container in containers:
        if (resources := by_name.get(container.name)) and container.role is Role.POD:
            spec["resources"] = resources
        elif resources:
            field = "containers" if container.role is Role.APP else "initContainers"
            spec.setdefault(field, []).append({"name": container.name, "resources": resources})
    return shlex.quote(_encode({"spec": spec}))


def resize(kubectl: str, pod: PodRef, patch: str) -> str:
    return f"{kubectl} -n {pod.namespace} patch pod {pod.pod} --subresource resize -p {patch}"


def evict(kubectl: str, pod: PodRef) -> str:
    """Unlike `kubectl delete`, this obeys disruption budgets, and spares a later namesake."""
    eviction: dict[str, Any] = {"apiVersion": "policy/v1", "kind": "Eviction"}
    eviction["metadata"] = {"name": pod.pod}
    if pod.uid:
        eviction["deleteOptions"] = {"preconditions": {"uid": pod.uid}}
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.pod}/eviction"
    return f"printf %s {shlex.quote(_encode(eviction))} | {kubectl} create --raw {path} -f -"
