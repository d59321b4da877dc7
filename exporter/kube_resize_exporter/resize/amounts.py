"""CPU and memory side by side, in millicores and millibytes."""

from enum import StrEnum
from typing import Self

import msgspec

from kube_resize_exporter.kube.schema import ResourceList
from kube_resize_exporter.resize.quantity import (
    format_cpu,
    format_memory,
    parse_quantity,
    whole_units,
)


class Resource(StrEnum):
    CPU = "cpu"
    MEMORY = "memory"

    @property
    def unit(self) -> str:
        return "core" if self is Resource.CPU else "byte"

    def in_units(self, thousandths: int) -> float:
        """Cores, or whole bytes."""
        return thousandths / 1000 if self is Resource.CPU else whole_units(thousandths)

    def spell(self, thousandths: int) -> str:
        return format_cpu(thousandths) if self is Resource.CPU else format_memory(thousandths)


class Amounts(msgspec.Struct, frozen=True, gc=False):
    cpu: int = 0
    memory: int = 0

    def __getitem__(self, resource: Resource) -> int:
        return self.cpu if resource is Resource.CPU else self.memory

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.cpu + other.cpu, self.memory + other.memory)

    def __sub__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.cpu - other.cpu, self.memory - other.memory)

    def at_least(self, other: "Amounts") -> "Amounts":
        return Amounts(max(self.cpu, other.cpu), max(self.memory, other.memory))

    def in_whole_bytes(self) -> "Amounts":
        if self.memory % 1000 == 0:
            return self
        return Amounts(self.cpu, whole_units(self.memory) * 1000)


NOTHING = Amounts()


class Values(msgspec.Struct, frozen=True, gc=False):
    """Requests or limits as written. An absent request is zero; an absent limit is unlimited."""

    cpu: int | None = None
    memory: int | None = None

    @classmethod
    def parse(cls, written: ResourceList | None) -> Self | None:
        if written is None:
            return None
        return cls(parse_quantity(written.cpu), parse_quantity(written.memory))

    def __getitem__(self, resource: Resource) -> int | None:
        return self.cpu if resource is Resource.CPU else self.memory

    def over(self, fallback: Amounts = NOTHING) -> Amounts:
        """These values, with `fallback` where one is absent."""
        return Amounts(
            fallback.cpu if self.cpu is None else self.cpu,
            fallback.memory if self.memory is None else self.memory,
        )


UNSET = Values()
