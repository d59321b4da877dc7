"""The node agent against a real gRPC server on a Unix socket."""

import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from tests.support.exporter import Exporter
from tests.support.paths import DATA
from tests.support.process import eventually
from tests.support.tools import require

GIB = 1 << 30


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """Encoded by hand, so that a mistake in the agent's own descriptors cannot cancel out."""
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    data = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(data)) + data


def cpus(number, ids):
    return field(number, b"".join(varint(int(id)) for id in ids))


def memory(number, size, kind="memory", numa=0):
    return field(number, field(1, kind) + field(2, size) + field(3, field(1, field(1, numa))))


def pod(name, *containers, pinned=b""):
    listed = b"".join(field(3, container) for container in containers)
    return field(1, field(1, name) + field(2, "default") + listed + pinned)


def recorded(method):
    return json.loads((DATA / f"kubelet/v1.34-podresources-{method}.json").read_text())


RECORDED = {
    "GetAllocatableResources": cpus(2, recorded("GetAllocatableResources")["cpuIds"]),
    "List": b"".join(
        pod(p["name"], *(field(1, c["name"]) + cpus(3, c["cpuIds"]) for c in p["containers"]))
        for p in recorded("List")["podResources"]
    ),
}


class Kubelet:
    def __init__(self, socket):
        self.socket = socket
        self.answers = dict(RECORDED)

    def start(self):
        def handler(method):
            def answer(request, context):
                if self.answers[method] is None:
                    context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rejected by rate limit")
                return self.answers[method]

            return grpc.unary_unary_rpc_method_handler(answer)

        methods = {method: handler(method) for method in self.answers}
        service = grpc.method_handlers_generic_handler("v1.PodResourcesLister", methods)
        self.server = grpc.server(ThreadPoolExecutor(1), [service])
        self.server.add_insecure_port(f"unix:{self.socket}")
        self.server.start()

    def stop(self):
        self.server.stop(None).wait()
        self.socket.unlink(missing_ok=True)


@pytest.fixture
def kubelet():
    with tempfile.TemporaryDirectory() as directory:  # A socket's path must be short.
        kubelet = Kubelet(Path(directory, "kubelet.sock"))
        kubelet.start()
        yield kubelet
        kubelet.stop()


def agent_of(kubelet, directory):
    flags = ("--socket", kubelet.socket, "--node", "node-1", "--interval", "100ms")
    return Exporter(directory, "node-agent", *flags)


def published(agent):
    return {
        " ".join(
            [s.name, *(value for label, value in s.labels.items() if label != "node")]
        ): s.value
        for s in agent.scrape().samples
        if s.labels.get("node") == "node-1"
    }


def test_a_real_kubelets_answers(kubelet, tmp_path):
    with agent_of(kubelet, tmp_path) as agent:
        assert published(agent) == {
            "podresources_up": 1,
            "node_static_policy cpu": 1,
            "node_static_policy memory": 0,
            "node_exclusive_cpus_allocatable": 1,
            "node_exclusive_cpus_free": 0,
            "container_exclusive_cpus app default static-cpu-manager": 1,
            "node_pinned_memory_allocatable_bytes": 0,
            "node_pinned_memory_free_bytes": 0,
        }
        check = [require("promtool"), "check", "metrics"]
        subprocess.run(check, input=agent.get("/metrics").body, check=True)
        assert agent.stop() == 0


def test_memory_sums_over_numa_nodes_and_pod_level_pins_count_once(kubelet, tmp_path):
    offered = memory(3, 8 * GIB) + memory(3, 8 * GIB, numa=1) + memory(3, GIB, "hugepages-1Gi")
    own = field(1, "app") + cpus(3, [0, 200]) + memory(4, GIB) + memory(4, GIB, "hugepages-1Gi")
    shared = field(1, "app") + cpus(3, [1]) + memory(4, GIB)
    whole_pod = cpus(4, [1, 2]) + memory(5, 3 * GIB)
    kubelet.answers["GetAllocatableResources"] = cpus(2, [200, 0, 1, 2, 3]) + offered
    kubelet.answers["List"] = pod("a", own) + pod("b", shared, pinned=whole_pod)
    with agent_of(kubelet, tmp_path) as agent:
        values = published(agent)
    assert values["node_static_policy memory"] == values["node_exclusive_cpus_free"] == 1
    assert values["container_exclusive_cpus app default a"] == 2
    assert values["node_pinned_memory_allocatable_bytes"] == 16 * GIB
    assert values["node_pinned_memory_free_bytes"] == 12 * GIB


def test_default_policies_pin_nothing(kubelet, tmp_path):
    kubelet.answers.update(GetAllocatableResources=b"", List=pod("a", field(1, "app")))
    with agent_of(kubelet, tmp_path) as agent:
        assert {name for name, value in published(agent).items() if value} == {"podresources_up"}


def test_a_socket_that_is_missing_at_first(kubelet, tmp_path):
    kubelet.stop()
    with agent_of(kubelet, tmp_path) as agent:
        assert published(agent) == {"podresources_up": 0}
        assert f"{kubelet.socket}, retrying: No such file" in agent.log
        kubelet.start()
        eventually(lambda: published(agent)["podresources_up"])


@pytest.mark.parametrize(
    ("fail", "mend", "cause"),
    [
        (Kubelet.stop, Kubelet.start, "kubelet.sock"),
        (lambda k: k.answers.update(List=None), lambda k: k.answers.update(RECORDED), "rate limit"),
        (
            lambda k: k.answers.update(List=b"\xff"),
            lambda k: k.answers.update(RECORDED),
            "malformed",
        ),
    ],
    ids=["restart", "rate limit", "garbage"],
)
def test_a_fault_leaves_no_stale_value_logs_once_and_passes(kubelet, tmp_path, fail, mend, cause):
    with agent_of(kubelet, tmp_path) as agent:
        healthy = published(agent)
        fail(kubelet)
        eventually(lambda: published(agent) == {"podresources_up": 0})
        mend(kubelet)
        eventually(lambda: published(agent) == healthy)
    _serving, warning, recovery = agent.log.splitlines()
    assert (cause in warning, "again" in recovery) == (True, True)
