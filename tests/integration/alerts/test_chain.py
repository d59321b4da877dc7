"""From a real API server to a notification, through two exporters, Prometheus and Alertmanager."""

import re
from contextlib import ExitStack

from kube_resize_alerts import output, settings
from kube_resize_exporter.metrics.catalogue import INFEASIBLE, LAST_CONTACT
from kube_resize_exporter.metrics.promql import Queries
from tests.support.alertmanager import run_alertmanager
from tests.support.exporter import Exporter
from tests.support.process import eventually
from tests.support.prometheus import Prometheus, scrape_job

ALERT = "KubePodResizeDeferred"


def own_labels(replica):
    """What the operator's relabelling puts on a target."""
    name = f"exporter-{replica}"
    return {"cluster": "eu", "instance": name, "namespace": "monitoring", "pod": name}


def test_a_stuck_resize_notifies_once_and_resolves_when_it_lands(apiserver, cluster, tmp_path):
    cluster.add_node("node-a")
    stuck = cluster.run_pod("shop", "web-1", "node-a", deployment="web")
    young = cluster.run_pod("shop", "cart-1", "node-a", deployment="cart")
    for pod, minutes in ((stuck, 120), (young, 2)):
        pod.resize(cpu="3")
        pod.defer(ago=minutes * 60)

    # The default rules, but for the five minutes that this alert lingers.
    rules = settings.parse({"alerts": {ALERT: {"keepFiringFor": "10s"}}}).rules()
    (tmp_path / "rules.yaml").write_text(output.rule_file(rules))

    with ExitStack() as running:
        serve = ("serve", "--kubeconfig", apiserver.kubeconfig())
        exporters = [running.enter_context(Exporter(tmp_path, *serve)) for _ in range(2)]
        alertmanager = running.enter_context(run_alertmanager(tmp_path))
        targets = {exporter.address: own_labels(n) for n, exporter in enumerate(exporters)}
        prometheus = running.enter_context(
            Prometheus(
                tmp_path,
                scrape_configs=[scrape_job(targets)],
                rule_files=[str(tmp_path / "rules.yaml")],
                alerting={
                    "alertmanagers": [{"static_configs": [{"targets": [alertmanager.address]}]}]
                },
            )
        )
        received = alertmanager.receiver

        def scraped():
            return len(prometheus.query(f'{LAST_CONTACT.name}{{resource="pods"}}'))

        eventually(lambda: received.webhook and received.slack and scraped() == 2)

        # Neither a change of cause nor a restart of each replica is news.
        stuck.defer("Node didn't have enough resource: memory", ago=120 * 60)
        for exporter in exporters:
            exporter.stop()
            eventually(lambda: scraped() == 1)
            exporter.start()
            eventually(lambda: scraped() == 2)
        eventually(lambda: "Cause: insufficient_memory." in str(prometheus.api("alerts")))
        assert len(received.webhook) == 1

        stuck.admit()
        stuck.apply()
        eventually(lambda: len(received.webhook) > 1 and len(received.slack) > 1)

        (group,) = prometheus.api("rules")["groups"]
        assert [rule["health"] for rule in group["rules"]] == ["ok"] * len(rules)

        # A counter that began at 1 would hide a namespace's first event from increase().
        young.resize(cpu="64")
        young.refuse()
        eventually(lambda: prometheus.query(f"increase({INFEASIBLE.name}[1m]) > 0"))

    labels = {
        "alertname": ALERT,
        "severity": "warning",
        "cluster": "eu",
        "namespace": "shop",
        "pod": "web-1",
        "uid": stuck.uid,
        "node": "node-a",
        "workload_type": "deployment",
        "workload": "web",
    }
    assert [
        [(alert["status"], alert["labels"]) for alert in notification["alerts"]]
        for notification in received.webhook
    ] == [[("firing", labels)], [("resolved", labels)]]

    firing, resolved = received.slack
    assert firing["title"] == "[FIRING:1] eu: shop/web: Pod resize is waiting for room on its node."
    assert re.sub(r"2h \d+m \d+s", "2h", firing["text"]) == (
        f"{ALERT}: Pod shop/web-1 (deployment web, on node node-a) has waited 2h for a resize "
        "that the kubelet has deferred. Cause: insufficient_cpu. "
        "Free CPU on node-a.\n"
        f"Runbook: docs/runbooks/{ALERT}.md\n"
    )
    assert resolved["text"] == f"Resolved: {ALERT} for web-1\n"


def test_the_refusals_that_we_count_are_those_of_a_real_api_server(apiserver, cluster, tmp_path):
    pod = cluster.run_pod("capped", "api-1", "node-a")
    quotas = "/api/v1/namespaces/capped/resourcequotas"
    hard = {"requests.cpu": "1"}
    quota = apiserver.call("POST", quotas, {"metadata": {"name": "cpu"}, "spec": {"hard": hard}})
    quota["status"] = {"hard": hard, "used": {"requests.cpu": "500m"}}
    apiserver.call("PUT", f"{quotas}/cpu/status", quota)

    def resize(resources, parameters="", token=None):
        patch = {"spec": {"containers": [{"name": "app", "resources": resources}]}}
        return apiserver.send("PATCH", f"{pod.path}/resize{parameters}", patch, token).status

    over_quota = {"requests": {"cpu": "2"}}
    eventually(lambda: resize(over_quota, "?dryRun=All") == 403)
    assert resize(over_quota) == 403
    assert resize({"limits": {"cpu": "500m"}}) == 422  # It would become Guaranteed.
    assert resize({"requests": {"cpu": "600m"}}, token=apiserver.token("capped", "nobody")) == 403
    assert resize({"requests": {"cpu": "600m"}}) == 200

    job = scrape_job({f"127.0.0.1:{apiserver.port}": {}}, name="apiserver") | {
        "scheme": "https",
        "tls_config": {"ca_file": str(apiserver.ca_file)},
        "authorization": {"credentials": apiserver.admin_token},
    }
    with Prometheus(tmp_path, scrape_configs=[job]) as prometheus:
        counted = eventually(lambda: prometheus.query(Queries().refused_resizes()))

    # Neither the dry run nor the caller whom RBAC stopped is counted.
    assert sorted((labels["code"], count) for labels, count in counted) == [("403", 1), ("422", 1)]
