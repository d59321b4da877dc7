"""The demo shows every feature."""

import json
import re
import subprocess

from tests.support.exporter import Exporter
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
