"""`status -f` on what `kubectl get pods -A` prints of a large cluster."""

import gc
import json
import os
import subprocess
import textwrap
import time

import yaml

from tests.bench.children import in_child
from tests.bench.cluster import BigCluster
from tests.support.exporter import BIN, isolated_env

PODS, DISTINCT = 15_000, 300
FORMATS = {
    "JSON": (
        '{\n    "apiVersion": "v1",\n    "items": [\n',
        lambda pod: textwrap.indent(json.dumps(pod, indent=4), " " * 8),
        ",\n",
        '\n    ],\n    "kind": "List"\n}\n',
    ),
    "YAML": (
        "apiVersion: v1\nitems:\n",
        lambda pod: yaml.dump([pod], Dumper=yaml.CSafeDumper),
        "",
        "kind: List\n",
    ),
}


def write(path, head, dump, separator, tail):
    cluster, texts = BigCluster(PODS, outstanding=1), []
    for number in range(DISTINCT):
        pod = json.loads(cluster.pod(number)) | {"apiVersion": "v1", "kind": "Pod"}
        del pod["metadata"]["managedFields"]  # As kubectl does.
        texts.append(dump(pod | {"metadata": pod["metadata"] | {"uid": "UID", "name": "NAME"}}))
    with path.open("w") as file:
        for number in range(PODS):
            text = texts[number % DISTINCT].replace("UID", f"uid-{number}")
            file.write((separator if number else head) + text.replace("NAME", f"pod-{number}"))
        file.write(tail)


def status(path):
    """Its CPU seconds and peak MiB. Run from a small process, since a child inherits the peak."""
    command = [BIN / "resize-exporter", "status", "-f", path, "-o", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=isolated_env()) as process:
        found = json.load(process.stdout)["resizes"]
        _, _, usage = os.wait4(process.pid, 0)
    assert len(found) == PODS // DISTINCT
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def loads(path):
    gc.enable()  # As in any script that would read the file.
    start = time.process_time()
    json.loads(path.read_bytes())
    return time.process_time() - start


def large_files(report, directory):
    for name, layout in FORMATS.items():
        write(path := directory / name, *layout)
        size = path.stat().st_size / 2**20
        seconds, peak = in_child(status, path)
        limit = in_child(loads, path) if name == "JSON" else 40
        title = f"`status -f`, {PODS:,} pods as {name}"
        target = f"`json.loads`: {limit:.1f} s" if name == "JSON" else f"{limit} s"
        report.row(f"{title}: CPU", f"{seconds:.1f} s", target, seconds <= limit)
        target = f"The file's {size:.0f} MiB, and 100"
        report.row(f"{title}: memory", f"{peak:.0f} MiB", target, peak <= size + 100)
        path.unlink()
