"""The parameters of the status page. Every view is a query of one path, so any prefix works."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any
from urllib.parse import urlencode

from kube_resize_exporter.report.history import ENDINGS
from kube_resize_exporter.report.selection import PARAMETERS, Selection
from kube_resize_exporter.vocabulary import State

_LONGEST_TEXT = 253  # As for a pod's name.
_LONGEST_REFRESH = 3600
_PAGES = ("page", "gaps_page", "refusals_page", "finished_page")


class QueryError(ValueError):
    pass


@dataclass(frozen=True, kw_only=True)
class Query(Selection):
    state: str = ""
    outcome: str = ""
    page: int = 1
    gaps_page: int = 1
    refusals_page: int = 1
    finished_page: int = 1
    refresh: int = 10  # Seconds. 0 is paused.

    @classmethod
    def parse(cls, parameters: Mapping[str, str]) -> "Query":
        values: dict[str, Any] = {}
        for field in fields(cls):
            name, text = field.name, " ".join(parameters.get(field.name, "").split())
            if len(text) > _LONGEST_TEXT or not text.isprintable():
                raise QueryError(f"{name} must be at most {_LONGEST_TEXT} printable characters")
            if text:
                values[name] = _value(name, text)
        return cls(**values)

    @property
    def subject(self) -> tuple[str, str] | None:
        """The kind and name of the one thing that the view is about."""
        named = (("pod", self.pod), ("workload", self.workload), ("node", self.node))
        return next((pair for pair in named if pair[1]), None)

    @property
    def parameters(self) -> dict[str, object]:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        return {field.name: value for field, value in values if value != field.default}

    def link(self, **changes: Any) -> str:
        """This view with some changes. Another filter starts again from the first pages."""
        if changes.keys() - {*_PAGES, "refresh"}:
            changes |= dict.fromkeys(_PAGES, 1)
        return "?" + urlencode(replace(self, **changes).parameters)

    def link_to(self, **selection: Any) -> str:
        return Query(refresh=self.refresh, **selection).link()

    def api_link(self, route: str) -> str:
        return f"api/v1/{route}?{urlencode(for_route(route, self.parameters))}".removesuffix("?")


def for_route(route: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Those that one of the JSON routes takes."""
    taken = (*PARAMETERS, {"resizes": "state", "finished": "outcome"}[route])
    return {name: parameters[name] for name in taken if name in parameters}


def _value(name: str, text: str) -> str | int:
    match name:
        case "state":
            return _one_of(name, text, State)
        case "outcome":
            return _one_of(name, text, ENDINGS)
        case "refresh":
            return _number(name, text, range(_LONGEST_REFRESH + 1))
    return _number(name, text, range(1, 1_000_001)) if name in _PAGES else text


def _one_of(name: str, text: str, words: Iterable[str]) -> str:
    """`in progress`, `InProgress` and `in_progress` are the same."""
    by_letters = {word.replace("_", ""): str(word) for word in words}
    if word := by_letters.get("".join(filter(str.isalnum, text.lower()))):
        return word
    raise QueryError(f"{name} must be one of {', '.join(by_letters.values())}")


def _number(name: str, text: str, allowed: range) -> int:
    if text.isdecimal() and int(text) in allowed:
        return int(text)
    raise QueryError(f"{name} must be a whole number from {allowed[0]} to {allowed[-1]}")
