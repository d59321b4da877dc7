"""The auth filter under load. tests/integration has it against a real API server."""

import asyncio
import sys
from collections import Counter
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web

from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.credentials import Credentials
from kube_resize_exporter.web import auth
from kube_resize_exporter.web.server import healthy, listening
from tests.support.apiserver import write_kubeconfig
from tests.support.standin import ANY_PORT, serving, status, until


class Gate:
    """An API server that knows some tokens, and keeps those that start with "slow" waiting."""

    def __init__(self):
        self.now = 1000
        self.users = {"prometheus", "newcomer", "slow-reader"}
        self.reviews = Counter()
        self.release = asyncio.Event()
        self.arrived = 0
        self.down = False

    async def review(self, request):
        if self.down:
            return await status(500, await request.text())(request)
        spec = (await request.json())["spec"]
        if not (token := spec.get("token")):
            allowed = spec["nonResourceAttributes"] == {"verb": "get", "path": "/metrics"}
            return web.json_response({"status": {"allowed": allowed}})
        self.reviews[token] += 1
        if token.startswith("slow"):
            await self.release.wait()
        verdict = {"authenticated": token in self.users, "user": {"username": token}}
        return web.json_response({"status": verdict})

    @web.middleware
    async def count(self, request, handler):
        self.arrived += 1
        return await handler(request)

    async def ask(self, token, path="/metrics", source="127.0.0.1"):
        connector = aiohttp.TCPConnector(local_addr=(source, 0))
        headers = {"Authorization": f"Bearer {token}"}
        async with (
            aiohttp.ClientSession(connector=connector) as session,
            session.get(self.url + path, headers=headers) as response,
        ):
            return response.status

    async def start(self, tokens, **options):
        expected = self.arrived + len(tokens)
        tasks = [asyncio.create_task(self.ask(token, **options)) for token in tokens]
        await until(lambda: self.arrived == expected)
        return tasks

    async def finish(self, tasks):
        self.release.set()
        return Counter(await asyncio.gather(*tasks))


@pytest.fixture
async def gate(tmp_path, monkeypatch):
    gate, reviewer = Gate(), web.Application()
    monkeypatch.setattr(auth, "time", SimpleNamespace(monotonic=lambda: gate.now))
    reviewer.router.add_post("/{path:.*}", gate.review)
    async with (
        serving(reviewer) as server_url,
        Client(Credentials(write_kubeconfig(tmp_path / "config", server_url, {}))) as client,
    ):
        app = web.Application(middlewares=[gate.count, auth.auth_filter(client)])
        app.router.add_get("/{path}", healthy)
        async with listening(app, ANY_PORT) as gate.url:
            yield gate


async def test_verdicts_are_cached_and_it_fails_closed(gate, caplog):
    assert [await gate.ask("prometheus"), await gate.ask("forged")] == [200, 401]
    gate.down = True
    assert [await gate.ask(token) for token in ("prometheus", "forged", "s3cret")] == [
        200,
        401,
        503,
    ]
    gate.now += 60
    assert await gate.ask("prometheus") == 503
    assert "could not be reviewed" in caplog.text
    assert "s3cret" not in caplog.text


async def test_one_token_gets_one_review_even_if_its_first_client_hangs_up(gate):
    [first] = await gate.start(["slow-reader"])
    others = await gate.start(["slow-reader"] * 20)
    first.cancel()
    assert await gate.ask("", "/healthz") == 200
    assert await gate.finish(others) == {200: 20}
    assert gate.reviews == {"slow-reader": 1}


async def test_a_flood_neither_locks_out_an_allowed_token_nor_keeps_a_revoked_one(gate):
    assert await gate.ask("prometheus") == 200
    flood = await gate.start([f"slow-{n}" for n in range(20)])
    gate.now += 60
    assert (await gate.ask("prometheus"), gate.reviews["prometheus"]) == (200, 2)

    gate.down, gate.now = True, gate.now + 60
    assert await gate.ask("prometheus") == 503
    gate.down, gate.now = False, gate.now + 5
    assert await gate.ask("prometheus") == 200  # An outage does not make it a stranger.

    gate.users.remove("prometheus")
    gate.now += 60
    assert await gate.ask("prometheus") == 401
    assert sum(token.startswith("slow") for token in gate.reviews) <= 4
    assert await gate.finish(flood) == {401: 16, 503: 4}
    assert await gate.ask("newcomer") == 200


async def test_refusals_do_not_push_a_verdict_out_of_the_cache(gate, monkeypatch):
    monkeypatch.setattr(auth, "_CACHE_SIZE", 2)
    for token in ("prometheus", "a", "b", "c", "prometheus", "a"):
        await gate.ask(token)
    assert (gate.reviews["prometheus"], gate.reviews["a"]) == (1, 2)


@pytest.mark.skipif(sys.platform != "linux", reason="needs more addresses")
async def test_one_peer_cannot_fill_the_queue_and_several_cannot_lengthen_it(gate, monkeypatch):
    monkeypatch.setattr(auth, "_MAX_STRANGERS_PER_PEER", 2)
    monkeypatch.setattr(auth, "_MAX_STRANGERS", 3)
    flood = await gate.start([f"slow-{n}" for n in range(5)], source="127.0.0.2")
    assert await gate.ask("newcomer") == 200
    flood += await gate.start([f"slow-{n}" for n in range(5, 10)], source="127.0.0.3")
    assert await gate.finish(flood) == {401: 3, 503: 7}


async def test_a_verdict_holds_for_one_permission_only(gate, monkeypatch):
    monkeypatch.setattr(auth, "_permission_for", lambda asked: auth._Permission("get", asked.path))
    paths = ("/metrics", "/other", "/metrics")
    assert [await gate.ask("prometheus", path) for path in paths] == [200, 403, 200]
