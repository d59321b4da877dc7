"""Splits a saved file into its JSON or YAML documents."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from kube_resize_exporter.kube.decode import MAX_DEPTH, MAX_EVENT_BYTES, TOO_DEEP, TOO_LARGE

_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_SPACE = re.compile(r"[\s\ufeff]*")  # Files joined with `cat` have a byte order mark each.


class SavedFileError(ValueError):
    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)


@dataclass(frozen=True)
class Document:
    content: Any
    line: int
    size: int


def split_documents(text: Iterable[str]) -> Iterator[Document]:
    lines = iter(text)
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    lines = itertools.chain(head, lines)
    is_json = "".join(head).lstrip().startswith(("{", "["))
    return _json_documents(lines) if is_json else _yaml_documents("".join(lines))


def _json_documents(lines: Iterable[str]) -> Iterator[Document]:
    pending: list[str] = []
    depth, first = 0, 1
    for number, line in enumerate(lines, 1):
        pending.append(line)
        bare = _JSON_STRING.sub("", line)
        depth += bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")
        if depth <= 0:
            yield from _parse_json("".join(pending), first)
            pending, depth, first = [], 0, number + 1
    yield from _parse_json("".join(pending), first)


def _parse_json(text: str, line: int) -> Iterator[Document]:
    end = 0
    while (space := _SPACE.match(text, end)) and (start := space.end()) < len(text):
        try:
            content, end = json.JSONDecoder().raw_decode(text, start)
        except json.JSONDecodeError as error:
            cut_off = error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated")
            problem = "the JSON is cut off" if cut_off else f"invalid JSON: {error.msg}"
            raise SavedFileError(problem, line + error.lineno - 1) from None
        except ValueError:
            raise SavedFileError("invalid JSON: a number is too long", line) from None
        except RecursionError:
            raise SavedFileError(f"the JSON is {TOO_DEEP}", line) from None
        yield Document(content, line, end - start)


def _yaml_documents(text: str) -> Iterator[Document]:
    loader_class = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
    try:
        _check_yaml(yaml.parse(text, loader_class))
        loader = loader_class(text)
        while loader.check_node():
            node: Any = loader.get_node()
            if (content := _construct(loader, node)) is not None:
                size = node.end_mark.index - node.start_mark.index
                yield Document(content, node.start_mark.line + 1, size)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise SavedFileError(f"invalid YAML: {error.problem}", line) from None
    except yaml.YAMLError:
        raise SavedFileError("it is not JSON or YAML text") from None


def _construct(loader: Any, node: Any) -> Any:
    try:
        return loader.construct_document(node)
    except (ValueError, LookupError, AttributeError, TypeError):  # As from `!!int x`.
        raise SavedFileError("invalid YAML: a malformed value", node.start_mark.line + 1) from None


def _check_yaml(events: Iterable[Any]) -> None:
    """libyaml overflows the C stack on deep nesting, and aliases can multiply without bound."""
    sizes = [0]  # Of each open collection, with its aliases expanded.
    anchors: list[str | None] = []
    expanded: dict[str | None, int] = {}
    for event in events:
        size = 0
        if isinstance(event, yaml.CollectionStartEvent):
            sizes.append(1)
            anchors.append(event.anchor)
        elif isinstance(event, yaml.CollectionEndEvent):
            size = expanded[anchors.pop()] = sizes.pop()
        elif isinstance(event, yaml.ScalarEvent):
            size = expanded[event.anchor] = len(event.value) + 1
        elif isinstance(event, yaml.AliasEvent):
            size = expanded.get(event.anchor, 0)
        sizes[-1] += size
        if len(sizes) > MAX_DEPTH:
            raise SavedFileError(f"the YAML is {TOO_DEEP}", event.start_mark.line + 1)
        if sizes[-1] > event.end_mark.index + MAX_EVENT_BYTES:
            raise SavedFileError(f"its aliases are {TOO_LARGE}", event.start_mark.line + 1)
