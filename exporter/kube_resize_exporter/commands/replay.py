"""`resize-exporter replay`, and the reading of a file that `status -f` shares with it."""

import io
import sys
import time
from pathlib import Path
from typing import cast

from prometheus_client import generate_latest

from kube_resize_exporter.errors import UserError
from kube_resize_exporter.kube.documents import SavedFileError
from kube_resize_exporter.kube.health import WatchHealth
from kube_resize_exporter.kube.saved import read_saved
from kube_resize_exporter.logs import log_fact, log_skip
from kube_resize_exporter.metrics.collector import collect
from kube_resize_exporter.resize.cluster import Cluster, Settings
from kube_resize_exporter.resize.snapshot import Snapshot


def print_metrics(file: str, settings: Settings) -> None:
    snapshot, watches = replay(file, Cluster(settings, on_fact=log_fact, on_skip=log_skip))
    sys.stdout.buffer.write(generate_latest(collect(snapshot, watches, settings)))
    sys.stdout.flush()


def replay(file: str, cluster: Cluster) -> tuple[Snapshot, list[WatchHealth]]:
    """The cluster as it stands after the file's last event."""
    name = "standard input" if file == "-" else file
    try:
        if file == "-":
            return _feed(cast(io.BufferedReader, sys.stdin.buffer), cluster)
        with Path(file).open("rb") as stream:
            return _feed(stream, cluster)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from None
    except SavedFileError as error:
        raise UserError(f"cannot read {name}: {error}") from None


def _feed(stream: io.BufferedReader, cluster: Cluster) -> tuple[Snapshot, list[WatchHealth]]:
    pods, nodes = WatchHealth("pods", up=True), WatchHealth("nodes", up=True)
    now = time.time()
    for event in read_saved(stream):
        now = time.time() if event.time is None else event.time
        if event.pod:
            (cluster.pods.delete if event.deleted else cluster.pods.update)(event.pod, now)
            pods.events += 1
        elif event.node:
            (cluster.nodes.delete if event.deleted else cluster.nodes.update)(event.node, now)
            nodes.events += 1
    pods.last_contact = nodes.last_contact = now
    return cluster.snapshot(now), [pods, nodes]
