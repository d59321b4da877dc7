"""What must outlive its pod for a while, and must not grow without bound."""

from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar

RETENTION_SECONDS = 3600

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


class Recent(Generic[_Key, _Value]):
    """The latest value for each key, for an hour. A routine one never crowds out another kind."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._notable: OrderedDict[_Key, tuple[float, _Value]] = OrderedDict()
        self._routine: OrderedDict[_Key, tuple[float, _Value]] = OrderedDict()

    def put(self, key: _Key, value: _Value, now: float, *, routine: bool = False) -> None:
        self._notable.pop(key, None)
        self._routine.pop(key, None)
        (self._routine if routine else self._notable)[key] = now, value
        if len(self._routine) + len(self._notable) > self._capacity:
            (self._routine or self._notable).popitem(last=False)

    def get(self, key: _Key) -> _Value | None:
        entry = self._notable.get(key) or self._routine.get(key)
        return entry[1] if entry else None

    def values(self) -> list[_Value]:
        return [value for kept in (self._notable, self._routine) for _, value in kept.values()]

    def expire(self, now: float) -> None:
        for kept in (self._notable, self._routine):
            for key in [key for key, (time, _) in kept.items() if time < now - RETENTION_SECONDS]:
                del kept[key]
