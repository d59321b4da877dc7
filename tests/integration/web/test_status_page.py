"""The status page in a real browser."""

import json
import os
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.audit import forbidden
from tests.support.exporter import Exporter
from tests.support.process import eventually, fetch
from tests.support.tools import require

HOSTILE = "<script>document.title='owned'</script><img src=x onerror=alert(1)>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]


@pytest.fixture(scope="module")
def chromium():
    return require("chromium")


@pytest.fixture(scope="module")
def exporter(chromium, cluster, tmp_path_factory):
    cluster.add_node("node-1")
    cluster.run_pod("data", "neighbour", "node-1", cpu="1350m")
    web = cluster.run_pod("shop", "web-with-a-long-name-5d4f8b7c9-x2x9k", "node-1")
    web.resize(cpu="3")
    web.defer()
    db = cluster.run_pod("data", "db", "node-1", cpu="0")
    db.resize(memory="64Mi")
    db.fail(HOSTILE)
    kubeconfig = cluster.apiserver.kubeconfig()
    with Exporter(
        tmp_path_factory.mktemp("page"), "serve", "--kubeconfig", kubeconfig, "--audit"
    ) as exporter:
        eventually(lambda: exporter.scrape().select("pod_shortfall"))
        yield exporter


@pytest.fixture
def page(chromium, exporter):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=os.fspath(chromium), args=QUIET)
        page = browser.new_page()
        page.requested = []
        page.on("request", lambda request: page.requested.append(request.url))
        page.goto(exporter.url)
        yield page
        browser.close()


def test_it_filters_by_namespace_and_state(page):
    rows = page.locator("#outstanding tbody tr")
    expect(rows).to_have_count(2)
    page.get_by_label("Namespace").select_option("shop")
    page.get_by_role("button", name="Filter").click()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("Free 350m CPU on node-1.")
    page.get_by_role("link", name="error").click()
    expect(page.get_by_text("No outstanding resize matches this filter.")).to_be_visible()


def test_a_hostile_message_or_filter_is_shown_as_text(page, exporter):
    expect(page.locator("samp", has_text="owned")).to_have_text(HOSTILE)
    page.goto(f'{exporter.url}/?namespace=">{HOSTILE}')
    expect(page.locator("option[selected]")).to_have_text(f'">{HOSTILE}')
    assert (page.locator("script, img").count(), page.title()) == (0, "(0) Pod resizes")
    assert all(url.startswith(f"{exporter.url}/") for url in page.requested)


def test_it_fits_a_phone_and_follows_the_colour_scheme(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(backgrounds) == 2


def test_it_refreshes_by_itself_and_shows_finished_resizes(page, cluster):
    pod = cluster.run_pod("batch", "quick", "node-2")
    pod.resize(cpu="1")
    pod.apply()
    expect(page.locator("#finished tbody tr")).to_contain_text("completed", timeout=60_000)


def test_it_shows_a_refusal_whose_every_field_is_hostile_as_text(page, exporter):
    event = forbidden(HOSTILE, HOSTILE, message=HOSTILE, query=urlencode({"fieldManager": HOSTILE}))
    event["requestURI"] = event["requestURI"].replace(HOSTILE, "x")
    body = json.dumps(event).encode()
    assert fetch(f"{exporter.url}/api/v1/audit", method="POST", body=body).status == 200
    page.reload()
    row = page.locator("#refusals tbody tr")
    expect(row).to_contain_text("grant them patch on pods/resize")
    assert row.inner_text().count(HOSTILE[:60]) == 5
    assert (page.locator("script, img").count(), "owned" in page.title()) == (0, False)


def test_it_shows_a_resize_that_did_not_take_effect(page, tmp_path):
    expect(page.locator("#limit-gaps")).to_have_count(0)
    with Exporter(tmp_path, "demo") as demo:  # It plays a 1.36 kubelet, whose status shows this.
        page.goto(f"{demo.url}/?namespace=batch")
        expect(page.locator("#limit-gaps tbody tr")).to_contain_text("memory limit 64Mi -> 256Mi")
        page.goto(f"{demo.url}/?namespace=shop")
        expect(page.locator("#limit-gaps")).to_have_count(0)
