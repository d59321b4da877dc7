"""The stand-in answers as kube-apiserver does: every test here runs against both."""

import asyncio
import copy
import json
import uuid

import aiohttp
import pytest

from tests.support.standin import StandIn, serving


def manifest(namespace, name, node="node-1", **labels):
    return {
        "kind": "Pod",
        "metadata": {"namespace": namespace, "name": name, "labels": labels},
        "spec": {"nodeName": node, "containers": [{"name": "app", "image": "app"}]},
    }


class Server:
    """Reads over HTTP, in a namespace of the test's own."""

    def __init__(self, session, url, token, tls=True):
        self.session, self.url, self.token, self.tls = session, url, token, tls
        self.namespace = f"test-{uuid.uuid4().hex[:8]}"
        self.pods = f"/api/v1/namespaces/{self.namespace}/pods"

    def open(self, path=None, **query):
        headers = {"Authorization": f"Bearer {self.token}"}
        url = self.url + (path or self.pods)
        return self.session.get(url, params=query, headers=headers, ssl=self.tls)

    async def list(self, path=None, **query):
        async with self.open(path, **query) as response:
            answer = await response.json()
        assert response.status == answer.get("code", 200)
        return answer

    async def version(self):
        return int((await self.list(limit=1))["metadata"]["resourceVersion"])

    async def watch(self, version, seconds=1, meanwhile=lambda: None, **query):
        query |= {"watch": "true", "resourceVersion": version, "timeoutSeconds": seconds}
        async with self.open(**query) as response:
            assert (response.status, "Date" in response.headers) == (200, True)
            meanwhile()
            return [json.loads(line) for line in (await response.read()).splitlines()]


class Real(Server):
    def __init__(self, session, apiserver):
        super().__init__(session, apiserver.url, apiserver.admin_token, apiserver.tls)
        self.apiserver = apiserver
        self.cut_off = apiserver.etcd.frozen
        apiserver.ensure_namespace(self.namespace)

    def create(self, name, namespace=None, **options):
        namespace = namespace or self.namespace
        self.apiserver.ensure_namespace(namespace)
        pod = manifest(namespace, name, **options)
        return version_of(self.apiserver.call("POST", f"/api/v1/namespaces/{namespace}/pods", pod))

    def label(self, name, **labels):
        patch = {"metadata": {"labels": labels}}
        return version_of(self.apiserver.call("PATCH", f"{self.pods}/{name}", patch))

    def delete(self, name):
        self.apiserver.call("DELETE", f"{self.pods}/{name}?gracePeriodSeconds=0")

    def compact(self, version):
        self.apiserver.etcd.compact(version)
        self.apiserver.kill()  # Its cache has a history of its own.
        self.apiserver.start()

    def back_up(self):
        self.apiserver.etcd.back_up()

    def restore(self):
        self.apiserver.kill()
        self.apiserver.etcd.restore()
        self.apiserver.start()


class Fake(Server):
    def __init__(self, session, url, standin):
        super().__init__(session, url, standin.token)
        self.standin = standin
        self.cut_off = standin.cut_off

    def create(self, name, namespace=None, **options):
        pod = manifest(namespace or self.namespace, name, **options)
        pod["metadata"]["uid"] = name
        self.standin.put(pod)
        return self.standin.version

    def label(self, name, **labels):
        pod = copy.deepcopy(self.standin.objects["pods"][name])
        pod["metadata"]["labels"] |= labels
        self.standin.put(pod)
        return self.standin.version

    def delete(self, name):
        self.standin.delete(self.standin.objects["pods"][name])

    def compact(self, version):
        self.standin.compact()

    def back_up(self):
        self.backup = self.standin.back_up()

    def restore(self):
        self.standin.restore(self.backup)


@pytest.fixture(params=["real", "stand-in"])
async def server(request):
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
        if request.param == "real":
            yield Real(session, request.getfixturevalue("apiserver"))
        else:
            standin = StandIn(page_size=500)
            standin.token = "secret"
            async with serving(standin.app()) as url:
                yield Fake(session, url, standin)


def version_of(item):
    return int(item["metadata"]["resourceVersion"])


def names(page):
    return [item["metadata"]["name"] for item in page["items"]]


def told(events):
    return [(event["type"], event["object"]["metadata"].get("name")) for event in events]


def after(page):
    return {"continue": page["metadata"]["continue"]}


async def test_pages_are_in_order_of_name_and_all_show_one_version(server):
    for name in "cadb":
        server.create(name)
    first = await server.list(limit=3)
    server.delete("d")
    server.create("e")
    second = await server.list(limit=3, **after(first))
    assert (names(first), names(second)) == (["a", "b", "c"], ["d"])
    assert version_of(first) == version_of(second) < await server.version()
    assert "continue" not in second["metadata"]
    assert (first["kind"], "kind" in first["items"][0]) == ("PodList", False)


async def test_a_list_without_a_limit_or_from_the_cache_is_whole(server):
    server.create("a")
    newest = server.create("b")
    assert names(await server.list(resourceVersion=newest)) == ["a", "b"]
    assert names(await server.list()) == ["a", "b"]
    assert names(await server.list(limit=1, resourceVersion=0)) == ["a", "b"]
    nothing = await server.list(resourceVersion=0, fieldSelector="metadata.name=-")
    assert (names(nothing), version_of(nothing) >= newest) == ([], True)


async def test_an_exact_version_shows_the_past(server):
    created = server.create("a")
    then = server.create("b")
    server.label("a", tier="gold")
    server.delete("a")
    query = {"resourceVersionMatch": "Exact", "fieldSelector": "metadata.name=a"}
    past = await server.list(resourceVersion=then, **query)
    assert (version_of(past), [version_of(item) for item in past["items"]]) == (then, [created])
    assert names(await server.list(resourceVersion=created - 1, **query)) == []


async def test_selectors(server):
    server.create("a", tier="gold")
    server.create("b", node=server.namespace)
    server.create("c", namespace=f"{server.namespace}-2", node=server.namespace)
    on_node = f"spec.nodeName={server.namespace}"
    assert names(await server.list(labelSelector="tier in (gold)")) == ["a"]
    assert names(await server.list(labelSelector="!tier")) == ["b"]
    assert sorted(names(await server.list("/api/v1/pods", fieldSelector=on_node))) == ["b", "c"]
    elsewhere = f"{on_node},metadata.namespace!={server.namespace}"
    assert names(await server.list("/api/v1/pods", fieldSelector=elsewhere)) == ["c"]


@pytest.mark.parametrize(
    "query", [{"fieldSelector": "a=b"}, {"labelSelector": "a b"}, {"continue": "x"}], ids=str
)
async def test_a_bad_query_is_a_400(server, query):
    answer = await server.list(**query)
    assert (answer["kind"], answer["code"]) == ("Status", 400)


async def test_a_bad_token_is_a_401(server):
    server.token = "forged"
    assert (await server.list())["code"] == 401


async def test_a_watch_replays_then_follows_and_ends_cleanly(server):
    start = server.create("a")
    written = [server.create("b"), server.label("b", tier="gold")]
    server.create("c", namespace=f"{server.namespace}-2")
    events = await server.watch(start, meanwhile=lambda: server.delete("a"))
    assert told(events[:2]) == [("ADDED", "b"), ("MODIFIED", "b")]
    assert [version_of(event["object"]) for event in events[:2]] == written
    assert told(events[2:]) in ([("DELETED", "a")], [("MODIFIED", "a"), ("DELETED", "a")])
    assert version_of(events[-1]["object"]) > written[-1]


async def test_a_watch_without_a_version_begins_with_all_there_is(server):
    server.create("a")
    server.label("a", tier="gold")
    assert told(await server.watch("")) == [("ADDED", "a")]


async def test_a_pod_that_leaves_a_selector_is_deleted_as_it_was(server):
    start = server.create("a")
    server.label("a", tier="gold")
    left = server.label("a", tier="silver")
    server.label("a", tier="bronze")
    events = await server.watch(start, labelSelector="tier=gold")
    assert told(events) == [("ADDED", "a"), ("DELETED", "a")]
    last = events[1]["object"]
    assert (last["metadata"]["labels"], version_of(last)) == ({"tier": "gold"}, left)


async def test_a_bookmark_comes_only_on_request_and_after_a_write_during_the_watch(server):
    start = server.create("a")
    asked = asyncio.create_task(server.watch(start, 6, allowWatchBookmarks="true"))
    unasked = asyncio.create_task(server.watch(start, 6))
    await asyncio.sleep(1)
    newest = server.create("b", namespace=f"{server.namespace}-2")
    await server.list(resourceVersion=newest)  # The cache has it.
    assert await server.watch(start, 5, allowWatchBookmarks="true") == await unasked == []
    assert {(event["type"], version_of(event["object"])) for event in await asked} == {
        ("BOOKMARK", newest)
    }


async def test_cut_off_from_etcd_it_sends_bookmarks_and_ends_watches_but_cannot_list(server):
    start = server.create("a")
    watch = asyncio.create_task(server.watch(start, 6, allowWatchBookmarks="true"))
    await asyncio.sleep(1)
    await server.list(resourceVersion=server.create("b"))  # The cache has it.
    with server.cut_off():
        listing = asyncio.create_task(server.list(limit=1))
        events = await watch
        assert not listing.done()
    assert set(told(events)) == {("ADDED", "b"), ("BOOKMARK", None)}
    assert names(await listing) == ["a"]


async def test_a_forgotten_version_is_a_410_but_inside_a_200_for_a_watch(server):
    old = server.create("a")
    server.create("b")
    first = await server.list(limit=1)
    server.compact(server.create("c"))
    assert (await server.list(limit=1, **after(first)))["code"] == 410
    assert (await server.list(resourceVersion=old, resourceVersionMatch="Exact"))["code"] == 410
    [event] = await server.watch(old)
    assert (event["type"], event["object"]["code"]) == ("ERROR", 410)


async def test_after_a_restore_only_a_list_tells_that_a_version_is_from_the_future(server):
    server.create("a")
    server.back_up()
    lost = max(server.create(f"lost-{number}") for number in range(50))
    server.restore()
    events = await server.watch(lost, 3, lambda: server.create("b"), allowWatchBookmarks="true")
    assert (events, names(await server.list())) == ([], ["a", "b"])
    assert await server.version() < lost
    refused = await server.list(resourceVersion=lost, resourceVersionMatch="Exact")
    assert (refused["code"], "Too large resource version" in refused["message"]) == (504, True)
