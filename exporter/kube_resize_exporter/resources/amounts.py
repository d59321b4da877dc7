"""A figure for each resource, in thousandths of its unit: millicores and millibytes."""

import operator
from collections.abc import Callable
from typing import Self

import msgspec
from msgspec.structs import astuple

from kube_resize_exporter.kube.schema import ResourceList
from kube_resize_exporter.resources.quantity import parse_quantity, round_up
from kube_resize_exporter.vocabulary import Resource

_RESOURCES = tuple(Resource)  # Far quicker to walk than the enum.


class Amounts(msgspec.Struct, frozen=True, gc=False):
    """Has a field for each Resource, in the same order."""

    cpu: int = 0
    memory: int = 0

    @classmethod
    def of(cls, amount: Callable[[Resource], int]) -> Self:
        return cls(*map(amount, _RESOURCES))

    def __getitem__(self, resource: Resource) -> int:
        amount: int = getattr(self, resource)
        return amount

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(*map(operator.add, astuple(self), astuple(other)))

    def __sub__(self, other: "Amounts") -> "Amounts":
        return Amounts(*map(operator.sub, astuple(self), astuple(other)))

    def at_least(self, other: "Amounts") -> "Amounts":
        return Amounts(*map(max, astuple(self), astuple(other)))

    def rounded_up(self) -> "Amounts":
        """Without parts of a byte."""
        rounded = Amounts(*map(round_up, _RESOURCES, astuple(self)))
        return self if rounded == self else rounded


NOTHING = Amounts()


class Quantities(msgspec.Struct, frozen=True, gc=False):
    """Requests or limits as written. An absent request is zero; an absent limit is unlimited."""

    cpu: int | None = None
    memory: int | None = None

    @classmethod
    def of(cls, quantity: Callable[[Resource], int | None]) -> Self:
        return cls(*map(quantity, _RESOURCES))

    @classmethod
    def parse(cls, written: ResourceList | None) -> Self | None:
        if written is None:
            return None
        return cls.of(lambda resource: parse_quantity(getattr(written, resource)))

    def __getitem__(self, resource: Resource) -> int | None:
        quantity: int | None = getattr(self, resource)
        return quantity

    def over(self, fallback: Amounts = NOTHING) -> Amounts:
        """These quantities, with `fallback` where one is absent."""
        pairs = zip(astuple(self), astuple(fallback), strict=True)
        return Amounts(*(other if own is None else own for own, other in pairs))


UNSET = Quantities()
