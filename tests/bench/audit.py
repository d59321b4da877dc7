"""A busy cluster's whole audit stream, of which nothing concerns a resize."""

import json
import ssl
import time
import uuid

import trustme

from tests.bench.apiserver import serving
from tests.bench.cluster import BigCluster
from tests.bench.meters import cpu_seconds, mebibytes
from tests.support.audit import RECORDED
from tests.support.exporter import Exporter
from tests.support.process import fetch

EVENTS_PER_SECOND, BATCH, SECONDS = 5000, 400, 40  # The API server's batches hold 400.


def batch():
    other = {"resource": "configmaps", "namespace": "shop", "name": "settings"}
    items = [
        RECORDED[n % len(RECORDED)] | {"auditID": str(uuid.uuid4()), "objectRef": other}
        for n in range(BATCH)
    ]
    return json.dumps({"kind": "EventList", "items": items}).encode()


def unrelated_events(report, directory):
    ca, pem = trustme.CA(), directory / "tls.pem"
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    tls = ssl.create_default_context(cadata=ca.cert_pem.bytes().decode())
    flags = ("--audit", "--tls-cert-file", pem, "--tls-key-file", pem)
    with (
        serving(BigCluster(15_000), directory) as (kubeconfig, _),
        Exporter(directory, "serve", "--kubeconfig", kubeconfig, *flags, tls=tls) as exporter,
    ):
        pid, sizes, batches = exporter.popen.pid, [], EVENTS_PER_SECOND * SECONDS // BATCH
        start, before = time.monotonic(), cpu_seconds(pid)
        for number in range(batches):
            time.sleep(max(start + number * BATCH / EVENTS_PER_SECOND - time.monotonic(), 0))
            posted = fetch(f"{exporter.url}/api/v1/audit", method="POST", body=batch(), tls=tls)
            assert posted.status == 200
            sizes.append(mebibytes("VmRSS", pid))
        cores = (cpu_seconds(pid) - before) / SECONDS
    title = f"{EVENTS_PER_SECOND:,} unrelated audit events a second"
    report.row(f"{title}: CPU", f"{cores:.3f} cores", "0.2", cores < 0.2)
    early, last = sizes[batches // 10], sizes[-1]
    result = f"{early:.0f} and {last:.0f} MiB after 10 and 100%"
    report.row(f"{title}: memory", result, "Level", last < early + 2)
