"""`resize-exporter status`."""

import asyncio
import json
import sys
from pathlib import Path

import msgspec

from kube_resize_exporter.commands.replay import replay
from kube_resize_exporter.commands.table import print_table
from kube_resize_exporter.durations import format_duration
from kube_resize_exporter.logs import log_skip
from kube_resize_exporter.resize.cluster import Cluster, Settings
from kube_resize_exporter.resize.explain import explain_all, timestamp
from kube_resize_exporter.resize.scope import Scope
from kube_resize_exporter.resize.snapshot import Snapshot


def from_file(file: str, scope: Scope) -> Snapshot:
    snapshot, _ = replay(file, Cluster(Settings(scope=scope), on_skip=log_skip))
    return snapshot


def from_cluster(kubeconfig: Path | None, context: str | None, scope: Scope) -> Snapshot:
    from kube_resize_exporter.commands.survey import survey
    from kube_resize_exporter.kube.credentials import Credentials

    cluster = Cluster(Settings(scope=scope), on_skip=log_skip)
    return asyncio.run(survey(Credentials(kubeconfig, context), cluster))


def print_status(snapshot: Snapshot, *, as_json: bool) -> None:
    resizes = explain_all(snapshot)
    if as_json:
        document = {"time": timestamp(snapshot.time), "resizes": msgspec.to_builtins(resizes)}
        print(json.dumps(document, indent=2))  # ASCII only, so no escape code reaches a terminal.
    elif resizes:
        print_table(resizes)
    else:
        print(f"No resize is outstanding among {_count(snapshot.tracked_pods, 'pod')}.")


def report_overdue(snapshot: Snapshot, limit: float) -> bool:
    overdue = sum(snapshot.time - episode.since > limit for episode in snapshot.episodes)
    if overdue:
        print(f"{_count(overdue, 'resize')} older than {format_duration(limit)}.", file=sys.stderr)
    return overdue > 0


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
