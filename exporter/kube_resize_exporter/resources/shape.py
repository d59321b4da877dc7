"""Pods with the same containers and resource values share one shape, parsed and summed once."""

import hashlib
import sys
import weakref

import msgspec

from kube_resize_exporter.kube import schema
from kube_resize_exporter.resources.amounts import UNSET, Quantities
from kube_resize_exporter.resources.container import Change, Container, Resources, Role, changes
from kube_resize_exporter.resources.requests import Requests, add_up
from kube_resize_exporter.vocabulary import Requirement, Resource

_NO_RESOURCES = Resources()


class Shape(msgspec.Struct, frozen=True, weakref=True):
    containers: tuple[Container, ...]  # Pod-level resources, if any, come last.
    requests: Requests
    settled: bool  # Everything reported is as desired.

    @property
    def admitted(self) -> bool:
        return all(container.admitted for container in self.containers)

    @property
    def unapplied(self) -> list[Change]:
        return [change for container in self.containers for change in container.unapplied]

    @property
    def asks_for_fractional_bytes(self) -> bool:
        return any(
            (container.desired[requirement].memory or 0) % 1000
            for container in self.containers
            for requirement in Requirement
        )

    def requested_since(self, before: "Shape") -> list[Change]:
        """The changes to the spec, if any of them touches something that already runs."""
        old = {container.name: container.desired for container in before.containers}
        old.setdefault("", _NO_RESOURCES)
        requested = [
            change
            for container in self.containers
            for change in changes(
                container.name, old.get(container.name, container.desired), container.desired
            )
        ]
        created = {c.name for c in self.containers if c.actual is not None}
        if created:
            created.add("")
        return requested if any(change.container in created for change in requested) else []

    def runs_like(self, other: "Shape") -> bool:
        return [c.actual for c in self.containers] == [c.actual for c in other.containers]


class Shapes:
    """A shape is freed with its last pod."""

    def __init__(self) -> None:
        # Keyed by a digest, because the decoded fields are several times a shape's size.
        self._shapes: weakref.WeakValueDictionary[bytes, Shape] = weakref.WeakValueDictionary()
        self._encode = msgspec.json.Encoder().encode

    def __len__(self) -> int:
        return len(self._shapes)

    def of(self, pod: schema.Pod, *, infeasible: bool) -> Shape:
        """Raises ValueError for an absurd quantity, or containers that share a name."""
        spec, status = pod.spec, pod.status
        fields = (
            spec.init_containers,
            spec.containers,
            spec.overhead,
            [(c.name, c.allocated_resources, c.resources) for c in status.all_containers],
            # Without pod-level resources the pod's own status is lossy, and we ignore it.
            spec.resources and (spec.resources, status.allocated_resources, status.resources),
            infeasible,
        )
        digest = hashlib.blake2b(self._encode(fields), digest_size=16).digest()
        shape = self._shapes.get(digest)
        if shape is None:
            shape = self._shapes[digest] = _build(pod, infeasible)
        return shape


def _build(pod: schema.Pod, infeasible: bool) -> Shape:
    spec = pod.spec
    overhead = (Quantities.parse(spec.overhead) or UNSET).over()
    pod_level = _pod_level(pod)
    statuses = {status.name: status for status in pod.status.all_containers}
    roles = [
        (container, Role.SIDECAR if container.restart_policy == "Always" else Role.INIT)
        for container in spec.init_containers or ()
    ] + [(container, Role.APP) for container in spec.containers or ()]
    containers = [_container(c, role, statuses.get(c.name), pod_level) for c, role in roles]

    requests = add_up(containers, pod_level, overhead, infeasible=infeasible)
    if pod_level:
        containers.append(pod_level.without(overhead))
    if len({container.name for container in containers}) < len(containers):
        raise ValueError("two containers have the same name")
    settled = all(container.admitted and not container.unapplied for container in containers)
    return Shape(tuple(containers), requests, settled)


def _container(
    spec: schema.Container,
    role: Role,
    status: schema.ContainerStatus | None,
    pod_level: Container | None,
) -> Container:
    name = sys.intern(spec.name)
    desired = _resources(spec.resources) or _NO_RESOURCES
    if status is None:
        return Container(name, role, desired, None, None)
    # Reusing the desired values keeps a settled container small.
    requested = spec.resources and spec.resources.requests
    same_requests = status.allocated_resources == requested
    allocated = desired.requests if same_requests else Quantities.parse(status.allocated_resources)
    same = status.resources is not None and status.resources == spec.resources
    actual = desired if same else _resources(status.resources)
    if actual and pod_level:
        actual = _without_inherited_limits(actual, desired, pod_level.desired)
    return Container(name, role, desired, allocated, actual)


def _resources(written: schema.ResourceRequirements | None) -> Resources | None:
    if written is None:
        return None
    return Resources(Quantities.parse(written.requests), Quantities.parse(written.limits))


def _without_inherited_limits(actual: Resources, desired: Resources, pod: Resources) -> Resources:
    """A container with no limit of its own may report the pod's."""

    def own(resource: Resource) -> int | None:
        limit, pod_limit = (source[Requirement.LIMITS][resource] for source in (desired, pod))
        inherited = limit is None and pod_limit is not None
        return None if inherited else actual[Requirement.LIMITS][resource]

    return Resources(actual.requests, Quantities.of(own))


def _pod_level(pod: schema.Pod) -> Container | None:
    desired = _resources(pod.spec.resources)
    if desired is None or desired == _NO_RESOURCES:
        return None
    allocated = Quantities.parse(pod.status.allocated_resources)
    return Container("", Role.POD, desired, allocated, _resources(pod.status.resources))
