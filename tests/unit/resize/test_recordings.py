"""Watch streams from real kubelets give the counters, durations and states expected of them."""

import json

import pytest

from kube_resize_exporter.cluster.scope import Settings
from kube_resize_exporter.cluster.state import Cluster
from kube_resize_exporter.inputs.files import read_file, replay
from kube_resize_exporter.metrics.collector import collect
from tests.support.paths import RECORDINGS
from tests.support.scrape import Scrape

EXPECTED = json.loads((RECORDINGS / "expected.json").read_text())


def replayed(name):
    cluster = Cluster(Settings())
    now = replay(read_file(str(RECORDINGS / f"{name}.jsonl")), cluster)
    return Scrape(collect(cluster.snapshot(now)))


def test_every_recording_has_a_row():
    names = {f"{path.parent.name}/{path.stem}" for path in RECORDINGS.glob("*/*.jsonl")}
    assert names == EXPECTED.keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_recording_gives_its_row(name):
    scrape = replayed(name)
    counters = {"deferred": "deferred", "infeasible": "infeasible", "error": "errors"}
    blocked = {state: scrape.total(f"{counter}_total") for state, counter in counters.items()}
    completed_seconds = scrape.value("duration_seconds_sum", outcome="completed")
    assert EXPECTED[name] == {
        "started": scrape.total("started_total"),
        "blocked": {state: count for state, count in blocked.items() if count},
        "finished": scrape.by("outcome", "finished_total"),
        "completed_seconds": pytest.approx(completed_seconds, abs=0.011),
        "final_states": sorted(scrape.by("state", "pods")),
    }


@pytest.mark.parametrize(
    ("name", "state", "cause"),
    [
        ("deferred-to-deferred", "deferred", "insufficient_cpu"),
        ("infeasible-standing", "infeasible", "exceeds_node_cpu"),
        ("memory-error-stuck", "error", "memory_usage_above_limit"),
        ("rounding-memory-resized", "in_progress", "fractional_bytes"),
    ],
)
def test_real_messages_give_their_cause(name, state, cause):
    [sample] = replayed(f"v1.34/{name}").select("pod_state_timestamp_seconds")
    assert (sample.labels["state"], sample.labels["cause"]) == (state, cause)


@pytest.mark.parametrize(
    ("name", "kills", "restarts"),
    [
        ("v1.34/oom-after-memory-down", {"decrease": 1}, 0),
        ("v1.34/oom-loop-memory-up", {"increase": 3}, 0),  # Three more came before the resize.
        ("v1.34/crash-loop", {}, 0),
        ("v1.34/restart-container", {}, 1),
        ("v1.33/restart-container", {}, 1),
        ("v1.31/restart-container", {}, 1),
    ],
)
def test_aftermath(name, kills, restarts):
    scrape = replayed(name)
    assert scrape.by("direction", "oom_kills_total") == kills
    assert scrape.by("direction", "container_oom_timestamp_seconds").keys() == kills.keys()
    assert scrape.total("container_restarts_total") == restarts


def test_an_eviction_is_traced_to_its_workload_and_cause():
    [sample] = replayed("v1.34/deferred-evict").select("workload_finished_timestamp_seconds")
    assert sample.labels == {
        "shard": "0",
        "namespace": "default",
        "workload_type": "pod",
        "workload": "deferred-evict",
        "outcome": "evicted",
        "state": "deferred",
        "cause": "insufficient_cpu",
    }


def test_overhead_counts_as_in_the_kubelets_message():
    # "Node didn't have enough capacity: cpu, requested: 2150, capacity: 2000"
    assert replayed("v1.34/runtime-class-overhead").by("resource", "pod_shortfall") == {"cpu": 0.15}
