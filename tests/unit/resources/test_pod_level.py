"""The pod's own status, which a 1.36 kubelet reads back from its cgroup."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kube_resize_exporter.resize.episode import Finished, Started
from kube_resize_exporter.resources.quantity import parse_quantity
from kube_resize_exporter.vocabulary import Resource
from tests.support.lossy import MI, LossyPod, Size, cpu_read_back, page_rounded
from tests.support.observer import Observer
from tests.support.paths import RECORDINGS
from tests.support.pods import resources, running


def recorded(name, lines=None):
    events = map(json.loads, (RECORDINGS / f"{name}.jsonl").read_text().splitlines()[:lines])
    return [event["object"] for event in events if event["object"]["kind"] in ("Pod", "Node")]


@pytest.mark.parametrize(
    ("name", "pod"),
    [
        ("pod-level-up", LossyPod().resized(Size(250, 128 * MI, 800, 384 * MI))),
        (
            "pod-level-overhead-up",
            LossyPod(overhead=(250, 20 * MI)).resized(Size(250, 128 * MI, 800, 384 * MI)),
        ),
        (
            "pod-level-unaligned",
            LossyPod(Size(100, 50 * 10**6, 500, 10**8)).resized(
                Size(105, 80 * 10**6, 500, 2 * 10**8)
            ),
        ),
    ],
)
def test_the_stand_in_reports_what_the_real_kubelet_did(name, pod):
    def numbers(status):
        written = [status["allocatedResources"], *map(status["resources"].get, Size().written)]
        return [parse_quantity(part[resource]) for part in written for resource in Resource]

    real = recorded(f"v1.36/{name}")[-1]
    assert numbers(pod.admitted().applied().object["status"]) == numbers(real["status"])


SIZES = st.builds(
    Size,
    cpu=st.sampled_from([50, 100, 105, 350]),
    memory=st.sampled_from([64 * MI, 50 * 10**6]),
    cpu_limit=st.sampled_from([500, 750]),
    memory_limit=st.sampled_from([256 * MI, 10**8, 2 * 10**8]),
)
PODS = st.builds(
    LossyPod,
    first=SIZES,
    pod_level=st.booleans(),
    overhead=st.sampled_from([(0, 0), (250, 20 * MI), (5, 10**7)]),
    altered=st.sampled_from([0, 0, 10]),
)
MOVES = ["kubelet_restarted", "deferred", "admitted", "failed", "applied", "revert"]
STEPS = st.lists(
    st.tuples(SIZES | st.sampled_from(MOVES), st.sampled_from(["see"] * 5 + ["miss", "restart"])),
    max_size=12,
)


@settings(max_examples=150)
@given(PODS, STEPS)
def test_once_the_kubelet_has_settled_nothing_is_outstanding(pod, steps):
    observer, missed, had = Observer(pod.object), False, {pod.first}
    for move, delivery in [*steps, ("admitted", "see"), ("applied", "see")]:
        move = pod.actuated if move == "revert" else move
        pod = pod.resized(move) if isinstance(move, Size) else getattr(pod, move)()
        had.add(pod.allocated)
        if pod.altered:  # Only an unbroken view can tell such a limit from an unanswered one.
            delivery = "see"
        if delivery == "restart":
            observer = Observer(pod.object)
        elif delivery != "miss":
            (observer.relist if missed else observer.see)(pod.object)
        missed = delivery == "miss"
        assert missed or pod.desired != pod.actuated or not observer.cluster.pods.not_effective

    scrape, size = observer.scrape(), pod.desired + pod.overhead
    assert (observer.explanations(), scrape.select("pod_limit_gap")) == ([], [])
    actual = scrape.by("resource", "namespace_actual_requests")
    assert actual == {"cpu": size.cpu / 1000, "memory": size.memory}
    for event in observer.events:
        for change in event.changes if isinstance(event, Started | Finished) else ():
            if change.field[1:] == ("requests", "cpu"):
                assert change.old in {size.cpu for size in had}


def test_a_change_runs_from_what_was_admitted_and_not_from_the_read_back():
    assert (cpu_read_back(100), page_rounded(10**8)) == (79, 97656 << 10)
    observer = Observer(*recorded("v1.36/pod-level-unaligned", 13))
    assert observer.explanations()[0].changes == ["pod: memory limit 100M -> 200M"]
    assert observer.scrape().by("resource", "namespace_unmet_requests") == {}

    observer = Observer(*recorded("v1.36/pod-level-unaligned", 23))
    assert observer.explanations()[0].changes == ["pod: cpu 100m -> 105m"]
    assert observer.scrape().by("resource", "namespace_unmet_requests") == {"cpu": 0.005}


def test_on_first_sight_a_request_in_progress_is_not_guessed():
    [explanation] = Observer(recorded("v1.36/pod-level-unaligned", 23)[-1]).explanations()
    assert (explanation.changes, "volume" in explanation.why) == ([], False)


@pytest.mark.parametrize(
    ("name", "lines", "resource", "headroom", "shortfall"),
    [
        ("v1.36/deferred-beside-pod-level-overhead", 18, "cpu", 1.35, 0.1),
        ("v1.35/deferred-beside-pod-level-overhead", 16, "cpu", 1.6, 0.05),
        # "requested: 1153433600, used: 1048576000, capacity: 1970806784"
        ("v1.36/deferred-beside-shrunk-pod-level", None, "memory", 855121920, 231202816),
    ],
)
def test_headroom_is_what_that_kubelet_counts(name, lines, resource, headroom, shortfall):
    scrape = Observer(*recorded(name, lines)).scrape()
    assert scrape.value("node_headroom", resource=resource) == headroom
    assert scrape.by("resource", "pod_shortfall") == {resource: shortfall}


def gaps(*pods, **settings):
    return Observer(*pods, **settings).scrape().by("resource", "pod_limit_gap")


def in_cgroup(pod, cpu, memory, **status):
    return pod.edit(status={"resources": resources(f"/{cpu}", f"/{memory}"), **status})


def beside(pod, limits, state=None, **spec):
    """With an init container, which is a sidecar if `spec` says so."""
    written = resources(*limits)
    status = {"name": "other", "resources": written, "state": state}
    return pod.edit(
        spec={"initContainers": [{"name": "other", "resources": written, **spec}]},
        status={"initContainerStatuses": [status]},
    )


RAISED = running(cpu="500m/1", memory="32Mi/64Mi").resized("/2", "/256Mi").applied()
OVERHEAD = {"overhead": {"cpu": "250m", "memory": "20Mi"}}
DONE = {"terminated": {"reason": "Completed"}}
PINNED = running(cpu="1/1", memory="64Mi/64Mi").resized("2/2", "256Mi/256Mi").applied()


class TestLimitGap:
    def test_only_the_recording_whose_cgroup_was_left_behind_ever_shows_one(self):
        shown = set()
        for path in RECORDINGS.glob("v1.36/*.jsonl"):
            observer = Observer()
            for item in recorded(f"v1.36/{path.stem}"):
                observer.see(item)
                shown |= {path.stem for _ in observer.cluster.pods.not_effective}
        assert shown == {"oom-loop-memory-up"}

    @pytest.mark.parametrize("first", [0, -1], ids=["watched", "first sight"])
    def test_the_recorded_fault(self, first):
        assert gaps(*recorded("v1.36/oom-loop-memory-up")[first:]) == {"memory": 192 * MI}

    @pytest.mark.parametrize(
        ("pod", "expected"),
        [
            (in_cgroup(RAISED, "1", "64Mi"), {"cpu": 1, "memory": 192 * MI}),
            (in_cgroup(RAISED.edit(spec=OVERHEAD), "2250m", "84Mi"), {"memory": 192 * MI}),
            (
                in_cgroup(beside(RAISED, ("/1", "/64Mi"), restartPolicy="Always"), "3", "256Mi"),
                {"memory": 64 * MI},
            ),
            (in_cgroup(beside(RAISED, ("/4", "/1Gi"), DONE), "4", "64Mi"), {"memory": 192 * MI}),
            (in_cgroup(PINNED, "1", "64Mi", qosClass="Guaranteed"), {"memory": 192 * MI}),
            (
                in_cgroup(RAISED.edit(spec={"resources": resources(None, "/1Gi")}), "2", "512Mi"),
                {"memory": 512 * MI},
            ),
        ],
        ids=["both", "overhead", "sidecar", "init", "guaranteed", "pod-level"],
    )
    def test_by_how_much(self, pod, expected):
        assert gaps(pod) == expected

    @pytest.mark.parametrize(
        "pod",
        [
            in_cgroup(RAISED, "3", "1Gi"),
            in_cgroup(RAISED.resized(memory="/100M").applied(), "2", "97656Ki"),
            in_cgroup(RAISED.resized(memory="/100M").applied(), "2", "97600Ki"),
            in_cgroup(RAISED.edit(spec=OVERHEAD), "2250m", "276Mi"),
            in_cgroup(beside(RAISED, ("/1", "/64Mi"), restartPolicy="Always"), "3", "320Mi"),
            in_cgroup(beside(RAISED, ("/1", "/64Mi")), "2", "256Mi"),
            in_cgroup(beside(RAISED, ("/4", "/1Gi"), DONE), "2", "256Mi"),
            in_cgroup(beside(RAISED, ("1", "64Mi"), restartPolicy="Always"), "1", "64Mi"),
            RAISED.edit(status={"resources": resources("489m", "32Mi")}),
            in_cgroup(PINNED, "1", "256Mi", qosClass="Guaranteed"),
            in_cgroup(RAISED.applied(cpu="/1"), "1", "256Mi"),
            in_cgroup(RAISED.in_progress(), "1", "64Mi"),
            in_cgroup(RAISED.terminating(), "1", "64Mi"),
            in_cgroup(running(), "500m", "64Mi"),
        ],
        ids=[
            "above the spec",
            "4 KiB pages",
            "64 KiB pages",
            "overhead",
            "sidecar",
            "init",
            "raised after it finished",
            "an unlimited container",
            "an unlimited cgroup",
            "exclusive CPUs",
            "no CPU quota",
            "outstanding",
            "terminating",
            "never resized",
        ],
    )
    def test_quiet(self, pod):
        assert gaps(pod) == {}

    def test_it_goes_with_the_fault_or_the_pod(self):
        faulty = in_cgroup(RAISED, "2", "64Mi")
        assert gaps(faulty, in_cgroup(RAISED, "2", "256Mi")) == {}
        assert gaps(faulty, faulty.terminating()) == {}
        assert gaps(faulty, faulty.resized(memory="/257Mi")) == {}
        observer = Observer(faulty)
        observer.relist()
        assert observer.cluster.pods.not_effective == {}

    def test_the_series_are_capped(self):
        pods = [in_cgroup(RAISED, "2", "64Mi").edit(metadata={"uid": uid}) for uid in "abc"]
        assert gaps(*pods, max_detailed_pods=2) == {"memory": 2 * 192 * MI}
