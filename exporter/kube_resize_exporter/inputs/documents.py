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

from kube_resize_exporter.inputs.yaml_stream import read_yaml
from kube_resize_exporter.kube.decode import TOO_DEEP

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
        if text and _LARGEST_LIVE_EVENT_BYTES < len(pending) < 4 * tried:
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


def _yaml_documents(texts: Iterable[str]) -> Iterator[Document]:
    try:
        # Files joined with `cat` have a mark each.
        for content, line, size in read_yaml(text.replace("\ufeff", "") for text in texts):
            yield Document(content, line, size)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        raise SavedFileError(f"invalid YAML: {error.problem}", line) from None
    except yaml.YAMLError:
        raise SavedFileError("it is not JSON or YAML text") from None
