"""Splits a saved file into its JSON or YAML documents."""

import codecs
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
import yaml

from kube_resize_exporter.kube.decode import MAX_DEPTH, MAX_EVENT_BYTES, TOO_DEEP, TOO_LARGE

_CHUNK_BYTES = 1 << 20
_LARGEST_LIVE_EVENT_BYTES = 4 << 20  # etcd stores no object over 1.5 MiB.
_SPACE = re.compile(rb"(?:\s|\xef\xbb\xbf)*+")  # Files joined with `cat` have a mark each.
_LOG_STARTS, _LOG_ENDS = "==== START logs for ", "==== END logs for "
_MALFORMED = re.compile(r"JSON is malformed: (.+) \(byte ([0-9]+)\)")


class SavedFileError(ValueError):
    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(f"line {line}: {problem}" if line else problem)


@dataclass(frozen=True)
class Document:
    content: Any  # JSON stays a msgspec.Raw until we know what to decode it as.
    line: int
    size: int


def split_documents(stream: io.BufferedReader) -> Iterator[Document]:
    """Gives out each JSON document as it arrives, so that `kubectl get -w` gets true times."""
    start = stream.read(4)
    chunks = itertools.chain([start], iter(lambda: stream.read1(_CHUNK_BYTES), b""))
    # A container's log may hold any bytes. Those that are not text fail later, if they are kept.
    decoded = codecs.iterdecode(chunks, json.detect_encoding(start), "surrogateescape")
    texts = _without_logs(decoded)
    head = ""
    while not head.strip() and (text := next(texts, "")):
        head += text
    split = _json_documents if head.lstrip().startswith(("{", "[")) else _yaml_documents
    return split(itertools.chain([head], texts))


def _without_logs(texts: Iterable[str]) -> Iterator[str]:
    """Blanks the containers' logs that `kubectl cluster-info dump` puts between its documents."""
    rest, in_log = "", False
    for text in itertools.chain(texts, ["\n"]):
        whole, newline, unfinished = text.rpartition("\n")
        if not newline:
            rest += text
            continue
        whole, rest = rest + whole, unfinished
        if in_log or _LOG_STARTS in whole:
            lines = whole.split("\n")
            for number, line in enumerate(lines):
                if in_log or line.startswith(_LOG_STARTS):
                    lines[number], in_log = "", _LOG_ENDS not in line
            whole = "\n".join(lines)
        yield whole + "\n"
    if in_log:
        raise SavedFileError("the dump is cut off in a container's log")


def _json_documents(texts: Iterable[str]) -> Iterator[Document]:
    pending, line, tried = bytearray(), 1, 0
    for text in itertools.chain(texts, [""]):
        pending += text.encode()
        # Scanning a long list anew for each of its chunks would take quadratic time.
        if text and _LARGEST_LIVE_EVENT_BYTES < len(pending) < 2 * tried:
            continue
        start = 0
        while (space := _SPACE.match(pending, start)) and space.end() < len(pending):
            line, start = line + space[0].count(b"\n"), space.end()
            if not (size := _size_of_json(pending, start, line)):
                break
            yield Document(msgspec.Raw(memoryview(pending)[start : start + size]), line, size)
            line, start = line + pending.count(b"\n", start, start + size), start + size
        if start:
            pending = pending[start:]
        tried = len(pending)
    if not _SPACE.fullmatch(pending):
        raise SavedFileError("the JSON is cut off", line + pending.rstrip().count(b"\n"))


def _size_of_json(data: bytearray, start: int, line: int) -> int:
    """The size of the document at `start`, or 0 if its end has yet to come."""
    try:
        return len(msgspec.json.decode(memoryview(data)[start:], type=msgspec.Raw))
    except RecursionError:
        raise SavedFileError(f"the JSON is {TOO_DEEP}", line) from None
    except msgspec.DecodeError as error:
        if not (malformed := _MALFORMED.fullmatch(str(error))):
            return 0
    problem, offset = malformed[1], int(malformed[2])
    if problem == "trailing characters":  # The next document, of which it has read one byte.
        return offset - 1
    raise SavedFileError(
        f"invalid JSON: {problem}", line + data.count(b"\n", start, start + offset)
    )


class _Loader(yaml.CSafeLoader):
    """Leaves scalars as text, which the schema converts.

    kubectl does not quote all that YAML 1.1 gives a meaning to, such as `=` or `2026-13-45`.
    """

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith(("null", "merge"))]
        for first, resolvers in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }


_Loader.add_constructor("tag:yaml.org,2002:merge", lambda loader, node: node.value)


def _yaml_documents(texts: Iterable[str]) -> Iterator[Document]:
    text = "".join(texts).replace("\n\ufeff", "\n")  # As in _SPACE.
    try:
        _check_yaml(yaml.parse(text, _Loader))
        loader = _Loader(text)
        while loader.check_node():
            for node in _split_appended(loader.get_node()):
                if (content := _construct(loader, node)) is not None:
                    size = node.end_mark.index - node.start_mark.index
                    yield Document(content, node.start_mark.line + 1, size)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        raise SavedFileError(f"invalid YAML: {error.problem}", line) from None
    except yaml.YAMLError:
        raise SavedFileError("it is not JSON or YAML text") from None


def _split_appended(node: Any) -> list[Any]:
    """`kubectl get -o yaml >> file` writes no `---`, so a repeated key starts a document."""
    if not (isinstance(node, yaml.MappingNode) and node.value):
        return [node]
    documents: list[dict[str, Any]] = [{}]
    for key, value in node.value:
        if str(key.value) in documents[-1]:
            documents.append({})
        documents[-1][str(key.value)] = key, value
    return [
        yaml.MappingNode(node.tag, pairs, pairs[0][0].start_mark, pairs[-1][1].end_mark)
        for pairs in (list(document.values()) for document in documents)
    ]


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
