"""A container's resources at each stage of a resize, and how to compare them."""

import math
from collections.abc import Iterator
from enum import Enum, StrEnum

import msgspec

from kube_resize_exporter.resize.amounts import NOTHING, UNSET, Amounts, Resource, Values
from kube_resize_exporter.resize.quantity import whole_units


class Requirement(StrEnum):
    REQUESTS = "requests"
    LIMITS = "limits"


class Direction(StrEnum):
    INCREASE = "increase"
    DECREASE = "decrease"


class Role(Enum):
    APP = "app"
    SIDECAR = "sidecar"
    INIT = "init"
    POD = "pod"  # Pod-level resources, which pass through the same stages.


# The kernel's floors: anything smaller reads back as these.
_LEAST_MILLICORES = {Requirement.REQUESTS: 2, Requirement.LIMITS: 10}


class Resources(msgspec.Struct, frozen=True, gc=False):
    requests: Values | None = None
    limits: Values | None = None

    def __getitem__(self, requirement: Requirement) -> Values:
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
        if self.resource is Resource.CPU:
            return max(value or 0, _LEAST_MILLICORES[self.requirement])
        return whole_units(value or 0)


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
    allocated: Values | None  # Requests only: allocated limits are published nowhere.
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

        def net(reported: Values | None, requirement: Requirement) -> Values | None:
            if reported is None or reported == self.desired[requirement]:
                return reported
            values = ((reported[resource], overhead[resource]) for resource in Resource)
            return Values(*(value and max(value - extra, 0) for value, extra in values))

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
