"""The demo, from the checkout and from a wheel."""

import json
import re
import subprocess
import sys
import venv

from tests.support.exporter import Exporter
from tests.support.paths import ROOT
from tests.support.process import eventually
from tests.support.tools import require


def test_it_shows_every_state_and_its_shortfalls_match_the_recorded_kubelets(tmp_path):
    with Exporter(tmp_path, "demo") as demo:
        states, shortfalls = set(), {}

        def has_shown_it_all():
            for resize in json.loads(demo.get("/api/v1/resizes").body)["resizes"]:
                states.update(resize["states"])
                if resize["states"] == ["deferred"] and resize["shortfall"]:
                    requested, used, capacity = map(int, re.findall(r"\d+", resize["message"]))
                    shortfalls[resize["workload"]] = (
                        resize["shortfall"]["cpu"] * 1000,
                        requested + used - capacity,
                    )
            return demo.scrape().total("oom_kills_total")

        eventually(has_shown_it_all)
        scrape = demo.scrape()
        assert demo.stop() == 0
    assert states == {"proposed", "deferred", "infeasible", "in_progress", "error"}
    assert shortfalls["checkout"] == (400, 400)
    assert all(ours == kubelets for ours, kubelets in shortfalls.values())
    assert scrape.by("outcome", "finished_total").keys() == {"completed", "evicted"}
    assert scrape.by("workload", "workload_refused_timestamp_seconds").keys() == {"clickhouse"}
    assert scrape.value("workload_labels", workload="checkout", label_team="storefront") == 1
    linted = subprocess.run(
        [require("promtool-3"), "check", "metrics"],
        input=scrape.text,
        capture_output=True,
        text=True,
    )
    assert (linted.returncode, linted.stdout + linted.stderr) == (0, "")
    assert f"{demo.url}/metrics" in demo.log


def test_a_wheel_runs_outside_the_checkout(tmp_path, monkeypatch):
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv")
    bin = tmp_path / "venv/bin"
    pip = [sys.executable, "-m", "pip", "--python", bin / "python", "install", "--no-compile"]
    subprocess.run([*pip, "-c", ROOT / "constraints.txt", wheel], check=True, capture_output=True)
    monkeypatch.chdir(tmp_path)

    with Exporter(tmp_path, "demo", bin=bin) as demo:
        assert "postgres-0" in demo.get("/").text
    assert b"KubePodResizeDeferred" in subprocess.check_output([bin / "resize-alerts"])
    subprocess.run([bin / "resize-dashboards", "--out", "boards"], check=True)
    assert len(list(tmp_path.glob("boards/*.json"))) == 5

    agent = [bin / "resize-exporter", "node-agent", "--node", "a", "--socket", tmp_path / "absent"]
    without_extra = subprocess.run(agent, capture_output=True, text=True, timeout=60)
    assert (without_extra.returncode, without_extra.stderr.count("\n")) == (2, 1)
    assert "pip install '.[node]'" in without_extra.stderr
