"""Only publishing changes the cluster state."""

import json

from kube_resize_exporter.kube.decode import NODES, PODS
from tests.support.observer import Observer
from tests.support.pods import EPOCH, node, resources, running

ABSURD = running("odd").edit(spec={"containers": [{"name": "a", "resources": resources("x")}]})


def test_a_list_that_is_dropped_leaves_no_trace():
    observer = Observer(node(), ABSURD, all_nodes=True)
    before = observer.scrape()
    pods, nodes = observer.cluster.pods.listing(""), observer.cluster.nodes.listing("")
    for pod in (
        running("odd", cpu="3"),
        running().deferred(),
        running("b").edit(status={"phase": 1}),
    ):
        pods.add(PODS.object(json.dumps(pod).encode()))
    nodes.add(NODES.object(json.dumps(node(cpu="many")).encode()))
    assert before.value("node_headroom", resource="cpu") is None
    assert observer.scrape().text == before.text


def test_a_snapshot_forgets_nothing():
    pod = running().resized(cpu="1")
    observer = Observer(running(), pod)
    observer.delete(pod)
    observer.cluster.snapshot(EPOCH + 86400)
    assert observer.counters == {"started": 1, "deleted": 1}
