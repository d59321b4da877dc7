"""A real Prometheus labels the chart's pods as the rules and dashboards expect.

Debian builds Prometheus without Kubernetes discovery, so the targets are given as it would.
"""

import re

import pytest
import yaml

from kube_resize_dashboards.queries import NODE_AGENT_SELECTOR
from kube_resize_exporter.metrics.promql import JOB_SELECTOR
from tests.support.exporter import Exporter
from tests.support.helm import NAME, container_of, render
from tests.support.paths import ROOT
from tests.support.process import eventually, free_port
from tests.support.prometheus import Prometheus

CHART_VALUES = {"nodeAgent": {"enabled": True}, "prometheus": {"monitor": {"enabled": True}}}
# What gets injected into a pod: a proxy, a container without ports, one with metrics of its own.
SIDECARS = [("istio-proxy", "http-envoy-prom"), ("istio-init", ""), ("log-shipper", "metrics")]


@pytest.fixture(scope="module")
def discover(tmp_path_factory, apiserver, cluster):
    """Gives the targets that a label selector finds among the chart's pods."""
    directory = tmp_path_factory.mktemp("pods")
    cluster.add_node("node-a")
    web = cluster.run_pod("shop", "web", "node-a")
    web.resize(cpu="3")
    web.defer()
    objects = render(**CHART_VALUES)

    def targets(selector, sidecars):
        for kind, process in {"StatefulSet": exporter, "DaemonSet": agent}.items():
            workload = objects.one(kind)
            if selector.items() <= workload["spec"]["template"]["metadata"]["labels"].items():
                meta = {
                    "__meta_kubernetes_namespace": workload["metadata"]["namespace"],
                    "__meta_kubernetes_pod_name": f"{workload['metadata']['name']}-0",
                    "__meta_kubernetes_pod_node_name": "node-a",
                }
                container = container_of(workload)
                ports = {(container["name"], container["ports"][0]["name"]): process.address}
                ports |= {sidecar: f"127.0.0.1:{free_port()}" for sidecar in sidecars}
                for (name, port), address in ports.items():
                    own = {
                        "__meta_kubernetes_pod_container_name": name,
                        "__meta_kubernetes_pod_container_port_name": port,
                    }
                    yield {"targets": [address], "labels": meta | own}

    serve = ["serve", "--kubeconfig", apiserver.kubeconfig()]
    node_agent = ["node-agent", "--node", "node-a", "--socket", directory / "kubelet.sock"]
    with Exporter(directory, *serve) as exporter, Exporter(directory, *node_agent) as agent:
        yield lambda selector, sidecars=(): list(targets(selector, sidecars))


def plain_jobs(discover, sidecars=()):
    config = yaml.safe_load((ROOT / "deploy/prometheus/scrape-config.yaml").read_text())
    for job in config["scrape_configs"]:
        (discovery,) = job.pop("kubernetes_sd_configs")
        selector = dict(pair.split("=") for pair in discovery["selectors"][0]["label"].split(","))
        yield job | {"static_configs": discover(selector, sidecars)}


def operator_jobs(discover):
    """The ServiceMonitors' steps, after those that the operator puts before them."""
    first = [
        {"source_labels": ["__meta_kubernetes_namespace"], "target_label": "namespace"},
        {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"},
        {"source_labels": ["__meta_kubernetes_pod_container_name"], "target_label": "container"},
    ]
    for monitor in render(**CHART_VALUES).all("ServiceMonitor"):
        (endpoint,) = monitor["spec"]["endpoints"]
        steps = [
            {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in step.items()}
            for step in endpoint["relabelings"]
        ]
        yield {
            "job_name": f"serviceMonitor/monitoring/{monitor['metadata']['name']}/0",
            "honor_labels": endpoint["honorLabels"],
            "static_configs": discover(monitor["spec"]["selector"]["matchLabels"]),
            "relabel_configs": first + steps,
        }


@pytest.mark.parametrize("jobs", [plain_jobs, operator_jobs])
def test_series_name_the_resized_pod_and_never_the_exporters(tmp_path, discover, jobs):
    with Prometheus(tmp_path, scrape_configs=list(jobs(discover))) as prometheus:

        def labels(name, selector=JOB_SELECTOR):
            ((found, _),) = eventually(lambda: prometheus.query(f"{name}{{{selector}}}"))
            return {key: value for key, value in found.items() if key not in ("__name__", "job")}

        instance = {"instance": f"{NAME}-0"}
        assert labels("up") == instance
        assert labels("kube_resize_exporter_total_shards") == instance | {"shard": "0"}
        resized = labels("kube_resize_pod_info")
        assert (resized["namespace"], resized["pod"]) == ("shop", "web")
        assert "container" not in resized
        agent = labels("kube_resize_podresources_up", NODE_AGENT_SELECTOR)
        assert agent == {"instance": "node-a", "node": "node-a"}


def test_beside_sidecars_only_the_metrics_port_is_scraped(tmp_path, discover):
    with Prometheus(tmp_path, scrape_configs=list(plain_jobs(discover, SIDECARS))) as prometheus:
        eventually(lambda: len(prometheus.query("up == 1")) == 2)
        targets = prometheus.api("targets")

    assert [target["health"] for target in targets["activeTargets"]] == ["up", "up"]
    assert len(targets["droppedTargets"]) == 2 * len(SIDECARS)
