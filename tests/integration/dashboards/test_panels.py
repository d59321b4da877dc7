"""What the dashboards show of a known cluster, through real exporters and a real Prometheus.

The one cluster is exported in several ways, each under a cluster label of its own.
"""

import functools
import itertools
import json
import math
import re
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.grafana import dashboards
from tests.grafana.screen import Screen
from tests.support.exporter import Exporter, run
from tests.support.paths import RECORDINGS
from tests.support.process import eventually, fetch, free_port
from tests.support.prometheus import Prometheus, scrape_job
from tests.support.story import Story

# What the ServiceMonitor adds, and honor_labels leaves on the series that lack them.
OWN_LABELS = {"namespace": "monitoring", "pod": "the-exporter", "container": "the-exporter"}

NODE_AGENTS = """\
kube_resize_podresources_up{node="node-a"} 1
kube_resize_node_static_policy{node="node-a",manager="cpu"} 1
kube_resize_node_static_policy{node="node-a",manager="memory"} 1
kube_resize_node_exclusive_cpus_allocatable{node="node-a"} 3
kube_resize_node_exclusive_cpus_free{node="node-a"} 1
kube_resize_node_pinned_memory_allocatable_bytes{node="node-a"} 8589934592
kube_resize_node_pinned_memory_free_bytes{node="node-a"} 2147483648
kube_resize_container_exclusive_cpus{node="node-a",namespace="shop",pod="big",container="app"} 2
kube_resize_podresources_up{node="node-b"} 1
kube_resize_node_static_policy{node="node-b",manager="cpu"} 0
kube_resize_node_static_policy{node="node-b",manager="memory"} 0
kube_resize_podresources_up{node="node-c"} 0
"""

FULL = ("--audit",)

# No cluster label; two replicas of two shards; a replica frozen an hour ago beside a sound one.
SOUND = ["", "sharded", "one-frozen"]


@contextmanager
def serving(text):
    """The address of a target whose metrics never change."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def with_value(scrape, metric, value):
    changed, count = re.subn(rf"(?m)^(kube_resize_{metric}\{{.*\}}) .*$", rf"\1 {value}", scrape)
    assert count
    return changed


def replayed_limit_gap():
    """A 1.36 pod's gap, from a recording: the API server of the tests has no pod-level status."""
    scrape = run("replay", RECORDINGS / "v1.36/oom-loop-memory-up.jsonl").stdout
    contact = "exporter_last_contact_timestamp_seconds"
    kept = re.findall(rf"(?m)^kube_resize_(?:pod_limit_gap|{contact})\{{.*\n", scrape)
    return with_value("".join(kept), contact, time.time())


def deliver(events, exporters):
    """As a webhook behind a Service does: each event to one process."""
    for event, exporter in zip(events, itertools.cycle(exporters)):
        body = json.dumps({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": [event]})
        response = fetch(f"{exporter.url}/api/v1/audit", method="POST", body=body.encode())
        assert response.status == 200, response.text


def job(name, clusters, **settings):
    """Scrapes each cluster's addresses. One address may stand in several clusters."""
    groups = [
        {"targets": addresses, "labels": {**OWN_LABELS, "cluster": cluster}}
        for cluster, addresses in clusters.items()
    ]
    return scrape_job({}, name) | {"static_configs": groups, **settings}


def apiserver_job(apiserver, *clusters):
    only_resizes = {"source_labels": ["subresource"], "regex": "resize", "action": "keep"}
    return job(
        "apiserver",
        {cluster: [f"127.0.0.1:{apiserver.port}"] for cluster in clusters},
        scheme="https",
        tls_config={"ca_file": str(apiserver.ca_file)},
        authorization={"credentials": apiserver.admin_token},
        metric_relabel_configs=[only_resizes],
    )


def wait_for_scrapes(servers, since, count):
    """Until every target that is ever up has been scraped `count` times after `since`."""

    def scraped(server):
        window = max(1, math.floor(time.time() - since))
        counts = server.query(f'sum_over_time(up{{cluster!="down"}}[{window}s])')
        return len(counts) == len(server.query('up{cluster!="down"}')) > 0 and all(
            scrapes >= count for _, scrapes in counts
        )

    for server in servers:
        eventually(functools.partial(scraped, server), timeout=120)


@pytest.fixture(scope="module")
def open_dashboard(apiserver, cluster, tmp_path_factory):
    directory = tmp_path_factory.mktemp("dashboards")
    story = Story(cluster)
    with ExitStack() as stack:

        def export(*flags):
            serve = ("serve", "--kubeconfig", apiserver.kubeconfig(), *flags)
            return stack.enter_context(Exporter(directory, *serve))

        single = export(*FULL)
        shards = [export(*FULL, "--shard", shard, "--total-shards", 2) for shard in (0, 0, 1, 1)]
        assert all(shard.scrape().total("outstanding_pods") for shard in shards)
        past = single.scrape().text
        frozen = with_value(past, "exporter_last_contact_timestamp_seconds", time.time() - 3600)
        gap = replayed_limit_gap()
        mended = re.search(r"kube_resize_pod_limit_gap.*\n", gap)[0].replace("oom-loop", "mended")
        frozen = stack.enter_context(serving(frozen + mended))
        gaps = [stack.enter_context(serving(gap)) for _ in range(2)]
        failing = stack.enter_context(serving(with_value(past, "exporter_watch_up", 0)))
        agents = stack.enter_context(serving(NODE_AGENTS))
        clusters = {
            "sharded": [*(shard.address for shard in shards), *gaps],
            "one-frozen": [single.address, frozen, gaps[0]],
            "stale": [frozen],
            "failing": [failing],
            "half": [shard.address for shard in shards[:2]],
            "capped": [export("--max-detailed-pods", 1).address],
            "quiet": [export("--namespaces", "quiet").address],
            "down": [f"127.0.0.1:{free_port()}"],
        }

        def monitor(clusters, *with_everything):
            jobs = [
                job("kube-resize-exporter", clusters),
                job("kube-resize-node-agent", {name: [agents] for name in with_everything}),
                apiserver_job(apiserver, *with_everything),
            ]
            return stack.enter_context(Prometheus(directory, scrape_configs=jobs))

        unlabelled = monitor({"": [single.address, gaps[0]]}, "")
        labelled = monitor(clusters, "sharded", "one-frozen")
        servers = (unlabelled, labelled)

        wait_for_scrapes(servers, time.time(), 2)
        start = math.ceil(time.time())
        wait_for_scrapes(servers, start, 2)
        before = math.floor(time.time())
        story.go_on()
        for exporters in ([single], shards):
            deliver(story.refusals(), exporters)
        for exporters in ([single], shards[::2], shards[1::2]):
            eventually(lambda e=exporters: sum(x.scrape().total("started_total") for x in e) == 2)
        # Over this many samples, increase() cannot extrapolate a small count to the next one.
        wait_for_scrapes(servers, time.time(), 8)
        end = math.floor(time.time())

        @functools.cache
        def screen(name, cluster="", early=False, **chosen):
            """An `early` time range ends before the story goes on."""
            server, chosen = (
                (labelled, chosen | {"cluster": cluster}) if cluster else (unlabelled, chosen)
            )
            return Screen(server, dashboards.build(name), start, before if early else end, **chosen)

        yield screen


@pytest.fixture(params=SOUND, ids=lambda name: name or "unlabelled")
def sound(request, open_dashboard):
    """Opens a dashboard on each of the installations that must give the same numbers."""
    return lambda name, **chosen: open_dashboard(name, request.param, **chosen)


WEB = {"namespace": "shop", "workload_type": "deployment", "workload": "web"}
OOM_LOOP = {"namespace": "default", "workload_type": "pod", "workload": "oom-loop-memory-up"}
NO_PODS = dict.fromkeys(("proposed", "in_progress", "deferred", "infeasible", "error"), "0")


def nonzero(shown):
    return {name: text for name, text in shown.values.items() if text != "0"}


def test_the_headlines(sound):
    overview = sound("overview")

    assert overview["Stuck pods"].text == "3"
    assert overview["Pods by state"].values == {
        "proposed": "0",
        "in_progress": "2",
        "deferred": "1",
        "infeasible": "1",
        "error": "1",
    }
    assert overview["Oldest resize"].text == "3.00 years"
    assert overview["Completed"].text == "75%"
    assert overview["p95 duration"].text == "58.5 mins"  # 95% into the bucket from 30 to 60.
    assert overview["Exporter"].text == "Current"


def test_the_outstanding_resizes(sound):
    lines = sound("overview")["Outstanding resizes"].lines
    lines = [re.sub(r"[\d.]+ (ms|s|mins?) ", "moments ", line) for line in lines]

    web = "shop | web-1 | web | deployment | node-a"
    assert sorted(lines[:2]) + lines[2:] == [
        f"{web} | deferred | insufficient_cpu | 3.00 years | 1 cores | -",
        f"{web} | in_progress | none | 3.00 years | 1 cores | -",
        "shop | db | db | pod | node-b | infeasible | exceeds_node_cpu | 2.00 years | 60 cores | -",
        "batch | job | job | pod | node-c | error | memory_usage_above_limit | moments | - | -",
        "fresh | new | new | pod | node-d | in_progress | none | moments | - | -",
    ]


def test_outcomes_and_causes(sound):
    overview = sound("overview")

    assert set(overview["Entered deferred, by cause"].values.values()) == {"0"}
    assert overview["Refused, by the API server's metrics"].values == {"HTTP 422": "1"}
    (evicted,) = overview["Abandoned resizes"].lines
    assert evicted.startswith(
        "shop | web | deployment | evicted | infeasible | exceeds_node_cpu | "
    )
    assert overview["Time to complete"].values == {
        "p50": "45 mins",
        "p95": "58.5 mins",
        "p99": "59.7 mins",
    }


def test_infeasible_resizes_are_counted_whoever_refuses_them(sound):
    assert sound("overview")["Infeasible, by cause"].lines == [
        "cpu_manager_static | 0 | -",
        "exceeds_node_cpu | 1 | 2",
        "exceeds_node_memory | 0 | 0",
        "memory_manager_static | 0 | -",
        "other | 0 | -",
        "swap | 0 | -",
        "unsupported | 0 | 0",
    ]


def test_refusals_add_up_over_replicas_and_name_the_workload(sound):
    overview = sound("overview")
    listed = overview["Refused resizes"]

    # The last is the first sample of its series.
    counts = {"exceeds_node_cpu": "2", "quota": "1", "forbidden": "1"}
    assert nonzero(overview["Refused, by cause"]) == counts
    assert [line.rpartition(" | ")[0] for line in listed.lines] == [
        "shop | web | deployment | exceeds_node_cpu | vpa-updater",
        "shop | big | pod | quota | kubectl-patch",
        "x??var-a?b | ghost | pod | forbidden | curl",
    ]
    assert listed.link(0, "Workload") == ("kube-resize-workload", WEB)
    assert listed.link(2, "Workload")[1]["namespace"] == "x??var-a?b"
    big = sound("workload", namespace="shop", workload_type="pod", workload="big")
    assert big.options["workload"] == ["big", "db"]
    assert [row["Cause"] for row in big["Refused resizes"].rows] == ["quota"]


def test_without_audit_events_refusals_are_unknown_and_not_zero(open_dashboard):
    overview = open_dashboard("overview", "capped")

    assert overview["Refused, by cause"].text == "Unknown without --audit"
    assert (
        "exceeds_node_cpu | 1 | Unknown without --audit" in overview["Infeasible, by cause"].lines
    )


def test_capacity(sound):
    capacity = sound("capacity")

    assert capacity["CPU requests"].values == {
        "desired": "71.8 cores",
        "actual": "6 cores",
        "effective": "8.50 cores",
    }
    assert capacity["CPU gap and unmet demand, on all nodes"].values == {
        "reserved over spec": "0.250 cores",
        "reserved under spec": "63.5 cores",
        "unmet demand": "66 cores",
    }
    assert capacity["Memory gap and unmet demand"].values == {
        "reserved over spec": "192 MiB",
        "reserved under spec": "0 B",
        "unmet demand": "0 B",
    }
    assert sorted(capacity["Gap and unmet demand by namespace"].lines) == [
        "batch | 1 | 0 cores | 0 cores | 0 cores | 192 MiB | 0 B | 0 B",
        "fresh | 1 | 0.250 cores | 0 cores | 0 cores | 0 B | 0 B | 0 B",
        "shop | 2 | 0 cores | 63.5 cores | 66 cores | 0 B | 0 B | 0 B",
    ]
    assert capacity["CPU: pods with the largest gaps"].lines == [
        "shop | db | db | pod | 64 cores | 0.500 cores | 0.500 cores | 63.5 cores | under",
        "fresh | new | new | pod | 0.250 cores | 0.500 cores | 0.500 cores | 0.250 cores | over",
    ]
    assert capacity["Nodes"].lines[:2] == [
        "node-b | v1.33.5 | 4 cores | 3 cores | 63.5 cores | 8 GiB | 7.63 GiB | 0 B",
        "node-a | v1.34.3 | 4 cores | 1.50 cores | 2.50 cores | 8 GiB | 7.50 GiB | 0 B",
    ]


def test_the_node_agents_row(sound):
    capacity = sound("capacity")

    assert capacity["Nodes with an agent"].values == {
        "kubelet answering": "2",
        "kubelet silent": "1",
        "static CPU manager": "1",
        "static memory manager": "1",
    }
    assert capacity["Nodes that pin resources"].lines == [
        "node-a | answering | static | static | 3 | 1 | 8 GiB | 2 GiB",
        "node-c | silent | - | - | - | - | - | -",
    ]
    assert capacity["Containers with exclusive CPUs"].lines == ["shop | big | app | node-a | 2"]


def test_a_workload(sound):
    workload = sound("workload", **WEB)

    assert workload["Stuck pods"].text == "1"
    assert workload["State of each pod"].values["web-1"] == "deferred"
    assert workload["State of each pod"].values["web-2"] == "in_progress"
    assert workload["Age of each pod's resize"].values["web-1"] == "3.00 years"
    assert workload["CPU requests"].values == {
        "desired": "3 cores",
        "actual": "0.500 cores",
        "effective": "3 cores",
    }
    assert workload["CPU changes outstanding"].lines == [
        "web-1 | app | 0.500 cores | 3 cores | - | -"
    ]
    assert workload["Memory changes outstanding"].lines == []
    outcomes = {(row["Outcome"], row["Last state"]) for row in workload["Recent outcomes"].rows}
    assert outcomes == {("completed", "in_progress"), ("evicted", "infeasible")}
    (killed,) = workload["OOM kills"].lines
    assert killed.startswith("web-2 | app | decrease | ")


def test_a_resize_that_did_not_take_effect(sound):
    title, name = "Resizes that did not take effect", OOM_LOOP["workload"]
    listed = sound("overview")[title]
    workload = sound("workload", **OOM_LOOP)

    # Raised from 64Mi to 256Mi, and still killed at 64Mi.
    assert listed.lines == [f"default | {name} | {name} | pod | node-1 | - | 192 MiB"]
    assert listed.link(0, "Pod") == ("kube-resize-workload", OOM_LOOP | {"pod": name})
    assert workload[title].lines == [f"{name} | node-1 | - | 192 MiB"]
    assert workload.options["pod"] == [name]
    assert sound("workload", **WEB)[title].lines == []


def test_every_query_answers_and_none_names_the_exporters_pod(sound):
    worker = {"namespace": "batch", "workload_type": "pod", "workload": "job"}
    screens = [
        sound("overview"),
        sound("capacity"),
        sound("workload", **WEB),
        sound("workload", **worker),
        sound("workload", **OOM_LOOP),
    ]

    asked = {(s.dashboard["uid"], title) for s in screens for title in s}
    answered = {
        (s.dashboard["uid"], title) for s in screens for title in s if any(map(any, s[title].rows))
    }
    assert answered == asked
    seen = str([(s.options, [s[title].cells for title in s]) for s in screens])
    assert not [name for name in OWN_LABELS.values() if name in seen]


def test_the_variables(open_dashboard):
    assert open_dashboard("overview").options == {
        "cluster": [],
        "namespace": ["batch", "fresh", "quiet", "shop"],
    }
    assert open_dashboard("capacity").options["node"] == ["node-a", "node-b", "node-c", "node-d"]
    options = open_dashboard("workload", "sharded", **WEB).options
    assert {"sharded", "down"} <= set(options["cluster"])
    assert options["namespace"] == ["batch", "default", "fresh", "shop", 'x"&var-a=b']
    assert (options["workload_type"], options["workload"]) == (["deployment", "pod"], ["web"])
    assert set(options["pod"]) - {"web-5"} == {"web-1", "web-2", "web-3", "web-4"}


def test_the_links_lead_to_the_pod_and_its_node(open_dashboard):
    outstanding = open_dashboard("overview")["Outstanding resizes"]

    def follow(column):
        uid, chosen = outstanding.link(0, column)
        return open_dashboard(uid.removeprefix("kube-resize-"), **chosen)

    assert follow("Pod")["State of each pod"].values == {"web-1": "deferred"}
    assert [row["Node"] for row in follow("Node")["Nodes"].rows] == ["node-a"]


def test_a_young_resize_is_outstanding_but_not_stuck(open_dashboard):
    overview = open_dashboard("overview", "sharded", namespace="fresh")

    assert overview["Stuck pods"].text == "Nothing stuck"
    assert nonzero(overview["Pods by state"]) == {"in_progress": "1"}
    assert overview["Completed"].text == "None ended"


@pytest.mark.parametrize("variable", WEB)
def test_a_name_cannot_change_the_query(open_dashboard, variable):
    workload = open_dashboard("workload", **WEB | {variable: WEB[variable] + '", pod!="\\'})

    assert workload["Outstanding resizes"].lines == []


def test_an_api_server_that_has_refused_nothing_reads_as_zero(open_dashboard):
    refusals = open_dashboard("overview", early=True)["Refused, by the API server's metrics"]

    assert refusals.values == {"HTTP 403 or 422": "0"}


def test_a_quiet_cluster_reads_as_zeros(open_dashboard):
    overview, capacity = open_dashboard("overview", "quiet"), open_dashboard("capacity", "quiet")

    assert overview["Stuck pods"].text == "Nothing stuck"
    assert overview["Pods by state"].values == NO_PODS
    assert overview["Oldest resize"].text == "0 s"
    assert overview["p95 duration"].text == "None timed"
    assert overview["Outstanding resizes"].lines == []
    assert set(capacity["CPU gap and unmet demand"].values.values()) == {"0 cores"}
    assert capacity["Nodes with an agent"].text == "No node agent"
    assert overview["Refused, by the API server's metrics"].text == "API server not scraped"


@pytest.mark.parametrize("name", dashboards.NAMES)
def test_without_an_exporter_no_panel_shows_a_number(open_dashboard, name):
    screen = open_dashboard(name, "down")

    assert screen["Exporter"].text == "Missing"
    assert {line for title in screen for line in screen[title].lines} <= {
        "Missing",
        "Unknown",
        "No data",
        "None reported",
        "No node agent",
        "Unknown without --audit",
        "API server not scraped",
    }


@pytest.mark.parametrize(
    ("installation", "health"),
    [
        ("stale", "Stale"),
        ("failing", "Watch failing"),
        ("half", "Shard missing"),
        ("capped", "Pods omitted"),
    ],
)
def test_doubtful_data_never_reads_as_nothing_stuck(open_dashboard, installation, health):
    overview = open_dashboard("overview", installation, namespace="quiet")

    assert overview["Exporter"].text == health
    assert overview["Stuck pods"].text == "Unknown"
    assert overview["Oldest resize"].text == "Unknown"


def test_a_missing_shard_hides_totals_instead_of_lowering_them(open_dashboard):
    assert open_dashboard("overview", "half")["Pods by state"].text == "No data"
    assert open_dashboard("capacity", "half")["CPU requests"].text == "None reported"
