"""From the kubelet's message to a cause, and from a cause to words."""

import pytest

from kube_resize_exporter.vocabulary import CAUSES, Cause, State
from tests.support.observer import Observer
from tests.support.pods import node, running

GUARANTEED = "Resize is infeasible for Guaranteed Pods alongside"
MESSAGES = [
    ("deferred", "insufficient_cpu", "Node didn't have enough resource: cpu, requested: 1"),
    ("deferred", "insufficient_memory", "Node didn't have enough resource: memory, requested: 1"),
    ("deferred", "node_pressure", "The node had condition: [DiskPressure]. "),
    ("deferred", "other", "Predicate NodeAffinity failed"),
    ("infeasible", "exceeds_node_cpu", "Node didn't have enough capacity: cpu, requested: 1"),
    ("infeasible", "exceeds_node_memory", "Node didn't have enough capacity: memory, requested: 1"),
    ("infeasible", "cpu_manager_static", f"{GUARANTEED} CPU Manager static policy"),
    ("infeasible", "cpu_manager_static", f'{GUARANTEED} CPU Manager policy "static"'),
    ("infeasible", "memory_manager_static", f'{GUARANTEED} Memory Manager policy "Static"'),
    ("infeasible", "swap", "In-place resize of containers with swap is not supported."),
    ("infeasible", "unsupported", "In-place resize of static-pods is not supported"),
    ("infeasible", "unsupported", "InPlacePodVerticalScaling is disabled"),
    ("infeasible", "other", ""),
    ("failing", "memory_usage_above_limit", "memory limit (1) below current usage (2)"),
    ("failing", "memory_usage_above_limit", "set pod memory limit less than current memory usage"),
    ("failing", "other", "cannot decrease memory limits: missing pod memory usage {0}"),
]


def explained(*items):
    [explanation] = Observer(*items, at=100).explanations()
    return explanation


@pytest.mark.parametrize(("answer", "cause", "message"), MESSAGES)
def test_each_message_has_its_cause_and_its_words(answer, cause, message):
    explanation = explained(getattr(running().resized(cpu="1"), answer)(message))
    assert (explanation.causes, explanation.message) == ([cause], message)
    assert explanation.why
    assert explanation.next_step
    assert cause != "other" or message in explanation.why


def test_every_state_and_cause_has_its_advice():
    assert CAUSES.keys() == set(State)
    assert {cause for causes in CAUSES.values() for cause in causes} == set(Cause)


def test_a_deferred_pod_is_told_what_to_free():
    pod = running().resized(cpu="2", memory="4Gi/4Gi", when=40).deferred(since=41)
    explanation = explained(node(), running("big", cpu="2350m", memory="4500M"), pod)
    assert explanation.next_step == "Free 350m CPU and 196Mi memory on node-1."
    assert explanation.shortfall == {"cpu": 0.35, "memory": 4_500_000_000 - 2**32}
    assert explanation.changes == [
        "cpu 500m -> 2",
        "memory 128Mi -> 4Gi",
        "memory limit 256Mi -> 4Gi",
    ]
    assert explanation.age_seconds == 60


def test_an_unknown_shortfall_is_not_guessed_from_the_message():
    assert explained(running().resized(cpu="3").deferred()).next_step == "Free CPU on node-1."


def test_a_pod_larger_than_its_node_is_not_told_to_free_anything():
    explanation = explained(node(), running().resized(cpu="6/6").deferred())
    assert explanation.why == "It would be larger than node-1 itself, by 2 CPU."
    assert "Free" not in explanation.next_step


def test_a_silent_kubelet_is_named_with_its_version():
    assert "(v1.34.3) on node-1" in explained(node(), running().resized(cpu="1")).next_step


def test_fractional_bytes_show_the_value_at_fault():
    pod = running(memory="107374182400m").applied(memory="107374183").in_progress()
    assert explained(pod).changes == ["memory 107374183 -> 107374182400m"]


@pytest.mark.parametrize(
    ("manager", "answer", "expected"),
    [
        ("updater", "deferred", "after 5 minutes"),
        ("updater", "in_progress", "after an hour"),
        ("updater", "infeasible", "at once"),
        ("updater", "failing", "at once"),
        ("updater", "edit", None),
        ("kubectl-patch", "deferred", None),
    ],
)
def test_only_vpas_resizes_warn_of_eviction(manager, answer, expected):
    warning = explained(
        getattr(running().resized(cpu="1", when=0, manager=manager), answer)()
    ).warning
    assert expected in warning if expected else warning == ""
