"""Reads pods, nodes and watch events from a recording or from what kubectl printed."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from kube_resize_exporter.kube.decode import MAX_EVENT_BYTES, NODES, PODS, TOO_LARGE
from kube_resize_exporter.kube.documents import Document, SavedFileError, split_documents
from kube_resize_exporter.kube.schema import Node, Pod, Unreadable, parse_time
from kube_resize_exporter.text import as_text

_EVENT_TYPES = ("ADDED", "MODIFIED", "DELETED", "BOOKMARK", "ERROR")


@dataclass(frozen=True)
class SavedEvent:
    """Objects of other kinds only move the clock, and have neither `pod` nor `node`."""

    time: float | None
    deleted: bool = False
    pod: Pod | Unreadable | None = None
    node: Node | Unreadable | None = None


def read_saved(stream: io.BufferedReader) -> Iterator[SavedEvent]:
    """Yields events as they arrive, so that a live `kubectl get -w` gets true times."""
    documents = events = relevant = 0
    try:
        for document in split_documents(as_text(stream)):
            documents += 1
            for event in _events(document):
                events += 1
                relevant += bool(event.pod or event.node)
                yield event
    except UnicodeError:
        raise SavedFileError("it is not UTF-8 or UTF-16 text") from None
    # A failed kubectl in a pipe must not pass for a cluster with nothing stuck.
    if not documents:
        raise SavedFileError("it is empty")
    if events and not relevant:
        raise SavedFileError("it holds no pods or nodes")


def _events(document: Document) -> Iterator[SavedEvent]:
    content, line = document.content, document.line
    if isinstance(content, list):
        content = {"items": content}
    if isinstance(content, dict) and isinstance(content.get("items", False), list | None):
        # The API server names the kind once, on the list.
        kind = str(content.get("kind", "")).removesuffix("List")
        for item in content["items"] or ():
            yield _event(item, kind, line)
    elif document.size > MAX_EVENT_BYTES:
        raise SavedFileError(f"the event is {TOO_LARGE}", line)
    else:
        yield _event(content, "", line)


def _event(content: Any, kind: str, line: int) -> SavedEvent:
    event = content if isinstance(content, dict) and "object" in content else {"object": content}
    thing, action = event["object"], event.get("type", "MODIFIED")
    if not isinstance(thing, dict) or not ("metadata" in thing or "kind" in thing):
        problem = "expected pods, nodes or watch events, as from `kubectl get -o json`"
        raise SavedFileError(problem, line)
    if action not in _EVENT_TYPES:
        raise SavedFileError(f"an event's type must be one of {', '.join(_EVENT_TYPES)}", line)
    time = None
    if "time" in event and (time := parse_time(str(event["time"]))) is None:
        raise SavedFileError("an event's time must look like 2026-01-02T15:04:05Z", line)

    kind = str(thing.get("kind") or kind or "Pod").capitalize()
    if action in ("BOOKMARK", "ERROR") or kind not in ("Pod", "Node"):
        return SavedEvent(time)
    try:
        data = msgspec.json.encode(thing)
    except (ValueError, TypeError, RecursionError, OverflowError) as error:
        raise SavedFileError(f"a {kind} holds what JSON cannot: {error}", line) from None
    if kind == "Pod":
        return SavedEvent(time, action == "DELETED", pod=PODS.object(data))
    return SavedEvent(time, action == "DELETED", node=NODES.object(data))
