"""Headroom and shortfall, and when they are left out."""

import pytest

from kube_resize_exporter.cluster.scope import Scope
from kube_resize_exporter.kube.selector import LabelSelector
from tests.support.observer import Observer
from tests.support.pods import node, resources, running

WANTS_THREE = running().resized(cpu="3/3").deferred()


def headroom(observer):
    return observer.scrape().value("node_headroom", node="node-1", resource="cpu")


def shortfall(observer):
    return observer.scrape().by("resource", "pod_shortfall", pod="web")


def test_shortfall_is_requested_plus_used_less_capacity():
    neighbour = running("big", "data", cpu="1350m")
    observer = Observer(node(), neighbour, running("far", node="node-2"), WANTS_THREE)
    assert (headroom(observer), shortfall(observer)) == (2.15, {"cpu": 0.35})


def test_where_we_find_room_and_the_kubelet_does_not_its_figures_count():
    observer = Observer(node(), WANTS_THREE)  # requested: 3000, used: 1500, capacity: 4000
    assert (headroom(observer), shortfall(observer)) == (3.5, {"cpu": 0.5})
    observer.see(WANTS_THREE.deferred("The node had condition: [DiskPressure]. "))
    assert shortfall(observer) == {}


@pytest.mark.parametrize(
    ("neighbour", "holds"),
    [
        (running("n", cpu="2").resized(cpu="1").in_progress(), 2),
        (running("n", cpu="1").resized(cpu="2").in_progress(), 2),
        (running("n", cpu="1").resized(cpu="3").deferred(), 1),
        (running("n", cpu="1").edit(spec={"overhead": {"cpu": "250m"}}), 1.25),
        (running("n", cpu="1").edit(status={"containerStatuses": []}), 1),
        (running("n", cpu="1").terminating(), 1),
        (running("n", cpu="1").edit(status={"phase": "Succeeded"}), 0),
    ],
    ids=["shrinking", "growing", "deferred", "overhead", "starting", "terminating", "finished"],
)
def test_what_a_pod_holds(neighbour, holds):
    assert headroom(Observer(node(), neighbour, all_nodes=True)) == 4 - holds


@pytest.mark.parametrize("answer", ["infeasible", "deferred"])  # From 1.36 it stays Deferred.
def test_a_pod_larger_than_its_node_lacks_the_difference(answer):
    pod = getattr(running().resized(cpu="6/6", memory="9Gi/9Gi"), answer)()
    observer = Observer(node(), running("other"), pod)
    assert shortfall(observer) == {"cpu": 2, "memory": 2**30}


@pytest.mark.parametrize(
    "scope",
    [
        Scope(namespaces=frozenset({"shop"})),
        Scope(excluded_namespaces=frozenset({"data"})),
        Scope(selector=LabelSelector("!hidden")),
    ],
)
def test_under_a_filter_only_the_kubelet_knows_of_other_pods(scope):
    observer = Observer(node(), running("big", cpu="2"), WANTS_THREE, scope=scope)
    assert (headroom(observer), shortfall(observer)) == (None, {"cpu": 0.5})  # The message's.
    assert observer.scrape().value("node_allocatable", resource="cpu") == 4
    observer.see(WANTS_THREE.resized(cpu="5/5").infeasible())
    assert shortfall(observer) == {"cpu": 1}


def test_a_pod_that_was_never_readable_hides_its_nodes_headroom():
    absurd = running("odd").edit(spec={"containers": [{"name": "a", "resources": resources("x")}]})
    observer = Observer(node(), WANTS_THREE, absurd)
    assert headroom(observer) is None
    observer.relist(WANTS_THREE)
    assert headroom(observer) == 3.5


def test_without_nodes_the_rest_is_served():
    observer = Observer(WANTS_THREE)
    assert (headroom(observer), observer.states) == (None, {"deferred": 0})
    assert observer.scrape().value("node_unmet_requests", resource="cpu") == 2.5


@pytest.mark.parametrize(("all_nodes", "nodes"), [(False, {"node-1"}), (True, {"node-1", "idle"})])
def test_which_nodes_are_published(all_nodes, nodes):
    scrape = Observer(node(), node("idle"), WANTS_THREE, all_nodes=all_nodes).scrape()
    assert scrape.by("node", "node_info", kubelet_version="v1.34.3").keys() == nodes


def test_a_bad_node_keeps_its_last_good_version_and_a_deleted_one_goes():
    observer = Observer(node(), node(cpu="many"), WANTS_THREE)
    assert observer.scrape().value("exporter_skipped_objects_total", resource="nodes") == 1
    assert headroom(observer) == 3.5
    observer.delete(node())
    assert headroom(observer) is None


def test_the_shard_of_a_node_never_changes():
    scopes = [Scope(shard=shard, total_shards=3) for shard in range(3)]
    owners = [[s.shard for s in scopes if s.has_node(f"node-{number}")] for number in range(8)]
    assert owners == [[2], [1], [2], [0], [1], [2], [1], [0]]


def test_what_must_be_freed_for_all_deferred_pods_is_more_than_any_one_lacks():
    def to_free():
        return observer.scrape().by("resource", "node_to_free")

    first, second = (
        running(name).resized(cpu=f"{cpu}/2").deferred("")
        for name, cpu in (("web", "1200m"), ("db", "1100m"))
    )
    observer = Observer(node(), running("big", cpu="2600m"), first, second)
    assert observer.scrape().by("pod", "pod_shortfall") == {"web": 0.3, "db": 0.2}
    assert to_free() == {"cpu": 0.9}
    observer.see(running("huge", cpu="0").resized(cpu="9/9").deferred(""))  # Nothing helps it.
    assert to_free() == {"cpu": 0.9}
    observer.see(running("big", cpu="1700m"))
    assert to_free() == {}


def test_it_is_never_less_than_the_kubelet_says():
    assert Observer(node(), WANTS_THREE).scrape().by("resource", "node_to_free") == {"cpu": 0.5}
