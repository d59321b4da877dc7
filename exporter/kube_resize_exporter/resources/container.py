"""A container's resources at each stage of a resize, and how to compare them."""

import math
from collections.abc import Iterator
from enum import Enum

import msgspec

from kube_resize_exporter.resources.amounts import NOTHING, UNSET, Amounts, Quantities
from kube_resize_exporter.resources.quantity import round_up
from kube_resize_exporter.vocabulary import RESOURCES, Direction, Requirement, Resource


class Role(Enum):
    APP = "app"
    SIDECAR = "sidecar"
    INIT = "init"
    POD = "pod"  # Pod-level resources, which pass through the same stages.


class Resources(msgspec.Struct, frozen=True, gc=False):
    requests: Quantities | None = None
    limits: Quantities | None = None

    def __getitem__(self, requirement: Requirement) -> Quantities:
        return (self.requests if requirement is Requirement.REQUESTS else self.limits) or UNSET


class Change(msgspec.Struct, frozen=True, gc=False):
    container: str  # Empty for pod-level resources.
    requirement: Requirement
    resource: Resource
    old: int | None
    new: int | None

    @property
    def direction(self) -> Direction:
        grows = self._size(self.new) > self._size(self.old)
        return Direction.INCREASE if grows else Direction.DECREASE

    @property
    def is_real(self) -> bool:
        """False where a kubelet would report both values alike."""
        return self._as_applied(self.old) != self._as_applied(self.new)

    def _size(self, value: int | None) -> float:
        if value is None:
            return math.inf if self.requirement is Requirement.LIMITS else -1
        return value

    def _as_applied(self, value: int | None) -> int | None:
        if value is None and self.requirement is Requirement.LIMITS:
            return None
        floor = RESOURCES[self.resource].floors[self.requirement]
        return max(round_up(self.resource, value or 0), floor)


def changes(container: str, old: Resources, new: Resources) -> Iterator[Change]:
    if old == new:
        return
    for resource in Resource:
        for requirement in Requirement:
            before, after = old[requirement][resource], new[requirement][resource]
            if before != after:
                yield Change(container, requirement, resource, before, after)


class Container(msgspec.Struct, frozen=True, gc=False):
    name: str
    role: Role
    desired: Resources
    allocated: Quantities | None  # Requests only: allocated limits are published nowhere.
    actual: Resources | None

    @property
    def admitted(self) -> bool:
        """Whether the allocated requests, where reported, are the desired ones."""
        if self.allocated is None or self.allocated == self.desired.requests:
            return True
        return not self._differences(Resources(self.allocated, self.desired.limits))

    @property
    def unapplied(self) -> list[Change]:
        """What must still change for the container to run as desired."""
        return [] if self.actual is None else self._differences(self.actual)

    def without(self, overhead: Amounts) -> "Container":
        """Pod-level resources made comparable: their status includes overhead, their spec not."""
        if overhead == NOTHING:
            return self

        def net(reported: Quantities | None, requirement: Requirement) -> Quantities | None:
            if reported is None or reported == self.desired[requirement]:
                return reported
            values = ((reported[resource], overhead[resource]) for resource in Resource)
            return Quantities(*(value and max(value - extra, 0) for value, extra in values))

        actual = self.actual and Resources(
            net(self.actual.requests, Requirement.REQUESTS),
            net(self.actual.limits, Requirement.LIMITS),
        )
        allocated = net(self.allocated, Requirement.REQUESTS)
        return Container(self.name, self.role, self.desired, allocated, actual)

    def _differences(self, reported: Resources) -> list[Change]:
        return [
            change
            for change in changes(self.name, reported, self.desired)
            # A pod's status also sums up the resources that only its containers set.
            if change.is_real and not (self.role is Role.POD and change.new is None)
        ]
