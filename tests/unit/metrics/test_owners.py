"""The labels that say whose a resize is."""

import pytest

from kube_resize_exporter.metrics.catalogue import label_name
from tests.support.observer import Observer
from tests.support.pods import running

KEYS = {"pod_labels": ("team", "example.com/tier"), "namespace_labels": ("team",)}
SET = {"ownerReferences": [{"kind": "StatefulSet", "name": "db", "controller": True}]}


def namespace(name, **labels):
    return {"kind": "Namespace", "metadata": {"name": name, "uid": name, "labels": labels}}


def owned(name="db-0", **labels):
    return running(name).edit(metadata=SET | {"labels": labels | {"other": "x"}})


def carried(observer, name="workload_labels", at=None):
    return [
        {label: value for label, value in s.labels.items() if label.startswith("label_")}
        for s in observer.scrape(at).select(name)
    ]


@pytest.mark.parametrize(
    ("key", "name"),
    [("team", "team"), ("app.kubernetes.io/part-of", "app_kubernetes_io_part_of"), ("aB", "a_b")],
)
def test_names_are_made_safe_as_kube_state_metrics_does(key, name):
    assert label_name(key) == f"label_{name}"


def test_a_workload_has_its_labels_only_while_another_series_names_it():
    pod = owned(team="red")
    observer = Observer(pod, **KEYS)
    assert carried(observer) == []
    pod = observer.see(pod.resized(cpu="1"))
    assert carried(observer) == [{"label_team": "red"}]
    observer.delete(pod.disrupted())
    assert carried(observer, at=3599) == [{"label_team": "red"}]
    assert carried(observer, at=3601) == []


def test_pods_that_disagree_or_change_give_one_series():
    first, second = (owned(f"db-{n}", team=team) for n, team in enumerate(("red", "blue")))
    observer = Observer(first.resized(cpu="1", when=-9), second.resized(cpu="1"), **KEYS)
    assert carried(observer) == [{"label_team": "blue"}]
    observer.see(owned("db-1", **{"example.com/tier": "gold"}).resized(cpu="1"))
    assert carried(observer) == [{"label_example_com_tier": "gold"}]
    assert observer.counters == {}


def test_without_the_flags_there_are_no_such_series():
    observer = Observer(namespace("shop", team="red"), owned(team="red").resized(cpu="1"))
    assert carried(observer) == carried(observer, "namespace_labels") == []


def test_the_pods_value_comes_before_its_namespaces():
    pods = (owned("db-0", team="red").resized(cpu="1"), owned("db-1").resized(cpu="1"))
    observer = Observer(namespace("shop", team="blue"), namespace("idle", team="x"), *pods, **KEYS)
    assert [each.labels for each in observer.explanations()] == [{"team": "red"}, {"team": "blue"}]
    assert carried(observer, "namespace_labels") == [{"label_team": "blue"}]
    observer.see(namespace("shop"))
    assert carried(observer, "namespace_labels") == [{}]
    observer.delete(namespace("shop"))
    assert carried(observer, "namespace_labels") == []
