"""The server drops, stalls, expires and throttles watches at arbitrary bytes while pods resize."""

import asyncio
import random
from collections import Counter

import pytest

from tests.support.observer import Observer
from tests.support.pods import node, running
from tests.support.standin import StandIn, error_event, status, stream, until, watching

GAUGES = (
    "pods",
    "outstanding_pods",
    "namespace_",
    "node_",
    "pod_info",
    "pod_desired",
    "pod_allocated",
    "pod_actual",
    "pod_effective",
    "pod_request_gap",
    "pod_shortfall",
    "container_desired",
    "container_actual",
    "exporter_tracked_pods",
)


def next_version(pod, chance):
    """What a controller or a kubelet would do next."""
    grown = f"{600 + pod['metadata']['generation']}m/2"
    answer = [condition["reason"] for condition in pod["status"]["conditions"]]
    if pod["status"]["observedGeneration"] < pod["metadata"]["generation"]:
        fresh = pod.observed()
        return chance.choice([fresh.deferred, fresh.infeasible, fresh.in_progress])()
    if not answer or (answer == ["Infeasible"]) or chance.random() < 0.2:
        return pod.resized(cpu=grown)
    if answer == ["Deferred"]:
        return pod.in_progress()
    return chance.choice([pod.applied, pod.applied, pod.failing])()


def a_fault(server, chance):
    async def partial(request):
        """The events that are due, up to some byte."""
        due = server.version - int(request.query["resourceVersion"])
        events = list(server.events)[len(server.events) - due :]
        data = b"".join(event.line for event in events if event.resource == "pods")
        ending = chance.choices(["cut", "end", "hang"], [10, 10, 1])[0]
        return await stream(data[: chance.randint(0, len(data))], then=ending)(request)

    faults = [partial, status(410), error_event(410), error_event(500), status(429), status(503)]
    return chance.choices(faults, [8, 1, 1, 1, 1, 1])[0]


def values(scrape, wanted):
    return {
        (s.name, *sorted(s.labels.items())): s.value
        for s in scrape.samples
        if wanted(s) and s.value
    }


@pytest.mark.parametrize("seed", range(4))
async def test_afterwards_gauges_equal_a_fresh_start_and_no_counter_exceeds_the_truth(
    tmp_path, seed
):
    chance, faults = random.Random(seed), random.Random(-seed)
    nodes = [node(f"node-{number}", cpu="2") for number in range(3)]
    pods = [running(f"web-{n}", f"ns-{n % 2}", f"node-{n % 3}") for n in range(12)]
    server, truth = StandIn(*nodes, *pods, page_size=5), Observer(*nodes, *pods)

    async with watching(server, tmp_path, watch_timeout=1) as exporter:
        await until(lambda: server.calls("watch"))
        for step in range(400):
            slot = chance.randrange(len(pods))
            if chance.random() < 0.05:
                last = chance.choice([pods[slot], pods[slot].disrupted()])
                server.delete(last)
                truth.delete(last)
                name, namespace = last["metadata"]["name"], last["metadata"]["namespace"]
                pods[slot] = running(name, namespace, last["spec"]["nodeName"], uid=f"new-{step}")
            else:
                pods[slot] = next_version(pods[slot], chance)
            server.put(truth.see(pods[slot]))
            if step % 10 == 0:
                server.faults["watch"].append(a_fault(server, faults))
                if faults.random() < 0.15:
                    server.faults["continue"].append(status(faults.choice([410, 429, 500])))
                server.drop_watches()
                await asyncio.sleep(0.03)
        await until(lambda: not server.faults["watch"])
        server.put(truth.see(running("last", "done")))
        scrape = await exporter.shows(
            0.5, "namespace_desired_requests", namespace="done", unit="core"
        )

    fresh = Observer(*nodes, *server.objects["pods"].values()).scrape()

    def is_gauge(sample):
        return sample.name.startswith(GAUGES)

    def is_counter(sample):
        resizes = sample.name.endswith(("_total", "_count")) and "exporter_" not in sample.name
        return resizes and "process_" not in sample.name and "unknown" not in sample.labels.values()

    assert values(scrape, is_gauge) == values(fresh, is_gauge)
    assert not Counter(values(scrape, is_counter)) - Counter(values(truth.scrape(), is_counter))
    assert scrape.total("finished_total") <= truth.scrape().total("finished_total")
    assert scrape.value("exporter_relists_total", resource="pods") > 0
    assert scrape.total("started_total") > 20
