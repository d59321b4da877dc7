"""YAML as kubectl writes it, built from libyaml's events.

PyYAML's loaders hold a whole list as nodes, at thirty times its size. They also give YAML 1.1's
meaning to scalars that kubectl leaves unquoted, such as `=`; here all are text, or null.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NoReturn

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent

from kube_resize_exporter.kube.decode import MAX_DEPTH, MAX_EVENT_BYTES, TOO_DEEP, TOO_LARGE

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))

Parsed = tuple[Any, int, int]  # The content, its first line and its size.


def read_yaml(texts: Iterator[str]) -> Iterator[Parsed]:
    """Gives out the items of a list one by one, and then the list with those that are left."""
    reader = _Reader(texts)
    while not isinstance(event := reader.next(), yaml.StreamEndEvent):
        if isinstance(event, MappingStartEvent):
            yield from reader.objects(event)
        elif isinstance(event, yaml.NodeEvent) and (content := reader.value(event, 1)) is not None:
            yield content, _line(event), 0


class _Reader:
    def __init__(self, texts: Iterator[str]) -> None:
        stream: Any = SimpleNamespace(read=lambda size: next(filter(None, texts), ""))
        self.next: Any = yaml.CBaseLoader(stream).get_event
        self._anchors: dict[str, tuple[Any, int]] = {}  # With each one's size.
        self._aliased = 0  # What aliases have added to the text, since they can multiply.

    def objects(self, start: Any) -> Iterator[Parsed]:
        """`kubectl get -o yaml >> file` writes no `---`, so a repeated key starts an object."""
        fields: dict[Any, Any] = {}
        while not isinstance(event := self.next(), MappingEndEvent):
            if (key := self._key(event, 1)) in fields:
                yield _merged(fields), _line(start), _size(start, event)
                fields, start = {}, event
            if key == "items":
                fields[key] = yield from self._items(self.next())
            else:
                fields[key] = self.value(self.next(), 2)
        yield self._anchored(start, event, _merged(fields), 0), _line(start), _size(start, event)

    def _items(self, start: Any) -> Any:
        if not isinstance(start, yaml.SequenceStartEvent):
            return self.value(start, 2)
        held: list[Any] = []
        while not isinstance(event := self.next(), SequenceEndEvent):
            # The list keeps those whose kind only it knows, and its last, which may be cut off.
            if len(held) == 1 and isinstance(held[0], dict) and "kind" in held[0]:
                yield held.pop(), _line(start), 0
            start = event
            held.append(self.value(event, 3))
        return held

    def value(self, event: Any, depth: int) -> Any:
        kind, get = type(event), self.next
        if kind is ScalarEvent:
            text = None if event.value in _NULLS and not event.style else event.value
            return self._anchored(event, event, text, self._aliased) if event.anchor else text
        if kind is AliasEvent:
            return self._alias(event)
        if depth > MAX_DEPTH:
            _refuse(f"it is {TOO_DEEP}", event)
        aliased = self._aliased
        content: Any
        if kind is MappingStartEvent:
            content = {}
            while type(inner := get()) is not MappingEndEvent:
                plain = type(inner) is ScalarEvent and not inner.anchor
                key = inner.value if plain else self._key(inner, depth)
                content[key] = self.value(get(), depth + 1)
            content = _merged(content)
        else:
            content = []
            while type(inner := get()) is not SequenceEndEvent:
                content.append(self.value(inner, depth + 1))
        return self._anchored(event, inner, content, aliased) if event.anchor else content

    def _key(self, event: Any, depth: int) -> str | None:
        if not isinstance(key := self.value(event, depth + 1), str | None):
            _refuse("a key is not text", event)
        return key

    def _anchored(self, start: Any, end: Any, content: Any, aliased: int) -> Any:
        if anchor := getattr(start, "anchor", None):
            self._anchors[anchor] = content, _size(start, end) + self._aliased - aliased
        return content

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            _refuse("an alias has no anchor", event)
        content, size = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > event.end_mark.index + MAX_EVENT_BYTES:
            _refuse(f"its aliases are {TOO_LARGE}", event)
        return content


def _merged(mapping: dict[Any, Any]) -> dict[Any, Any]:
    """With what its `<<` key refers to."""
    if "<<" in mapping:
        sources = mapping.pop("<<")
        for source in sources if isinstance(sources, list) else [sources]:
            mapping = source | mapping if isinstance(source, dict) else mapping
    return mapping


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _size(start: Any, end: Any) -> int:
    return int(end.end_mark.index - start.start_mark.index)


def _refuse(problem: str, event: Any) -> NoReturn:
    raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
