"""`resize-exporter status`."""

import asyncio
import json
import logging
import sys
import time
from typing import TYPE_CHECKING

import msgspec

from kube_resize_exporter.cluster.scope import Scope, Settings
from kube_resize_exporter.cluster.snapshot import Snapshot
from kube_resize_exporter.cluster.state import Cluster
from kube_resize_exporter.durations import format_duration
from kube_resize_exporter.errors import UserError
from kube_resize_exporter.inputs.files import SavedEvent, read_file, replay
from kube_resize_exporter.kube.schema import Pod
from kube_resize_exporter.logs import log_skip
from kube_resize_exporter.report.findings import findings_in
from kube_resize_exporter.report.table import print_table, rows_of

if TYPE_CHECKING:
    from kube_resize_exporter.kube.credentials import Credentials

log = logging.getLogger(__name__)


def from_file(file: str, scope: Scope, name: str = "") -> Snapshot:
    cluster = Cluster(Settings(), on_skip=log_skip)
    keys: set[str] = set()

    def note(event: SavedEvent) -> SavedEvent:
        if isinstance(event.pod, Pod):
            wanted = scope.has_pod(event.pod) and name in ("", event.pod.metadata.name)
            (keys.add if wanted else keys.discard)(event.pod.metadata.key)
        return event

    def is_wanted(event: SavedEvent) -> bool:
        target = event.audit.object_ref if event.audit else None
        return not target or (scope.has_namespace(target.namespace) and name in ("", target.name))

    now = replay(map(note, filter(is_wanted, read_file(file))), cluster)
    if cluster.pods.skipped and not cluster.pods.tracked:
        raise UserError("none of the file's running pods can be read")
    snapshot = cluster.snapshot(now).among(keys & cluster.pods.tracked.keys())
    if name and not (keys or snapshot.refusals):
        raise UserError(f"found no pod {name} in the file")
    return snapshot


def from_cluster(credentials: "Credentials", scope: Scope, name: str = "") -> Snapshot:
    from kube_resize_exporter.inputs.survey import survey

    cluster = Cluster(Settings(), on_skip=log_skip)
    keys = asyncio.run(survey(credentials, scope, cluster, name))
    return cluster.snapshot(time.time()).among(keys)


def print_status(snapshot: Snapshot, *, as_json: bool) -> None:
    findings = findings_in(snapshot)
    if not (snapshot.tracked_pods or snapshot.refusals):
        log.warning("no running pod was found: check the filters, and where the pods came from")
    if as_json:  # ASCII only, so that no escape code reaches a terminal.
        print(json.dumps(msgspec.to_builtins(findings), indent=2))
    elif rows := list(rows_of(findings)):
        print_table(rows)
    else:
        print(f"No resize is outstanding among {_count(snapshot.tracked_pods, 'pod')}.")


def report_overdue(snapshot: Snapshot, limit: float) -> bool:
    overdue = sum(snapshot.time - episode.since > limit for episode in snapshot.episodes.values())
    if overdue:
        print(f"{_count(overdue, 'resize')} older than {format_duration(limit)}.", file=sys.stderr)
    return overdue > 0


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
