"""A day's Report, of series that come, go and restart. promtool answers the panels' own queries."""

import json
import subprocess

import pytest

from tests.grafana import dashboards
from tests.support.tools import require

DAY = 86400
WEB = 'namespace="shop", workload_type="deployment", workload="web"'


@pytest.fixture
def check(tmp_path):
    def check(title, column, series, expected):
        """Two replicas serve `series` every minute from two hours before the day to its end."""
        report = dashboards.build("report")
        table = dashboards.panel(report, title)
        headings = table["transformations"][1]["options"]["renameByName"]
        (target,) = (t for t in table["targets"] if headings[f"Value #{t['refId']}"] == column)
        chosen = {"cluster": "", "namespace": dashboards.ALL}
        always = {"exporter_total_shards{": "1x1560"}
        served = [
            {
                "series": f'kube_resize_{name} job="kube-resize-exporter", instance="{replica}"}}',
                "values": values,
            }
            for name, values in (always | series).items()
            for replica in "ab"
        ]
        question = {
            "expr": dashboards.interpolate(target["expr"], report, chosen, DAY),
            "eval_time": "26h",
            "exp_samples": [{"labels": f"{{{k}}}", "value": v} for k, v in expected.items()],
        }
        test = {"interval": "1m", "input_series": served, "promql_expr_test": [question]}
        (tmp_path / "test.yaml").write_text(json.dumps({"tests": [test]}))
        command = [require("promtool-3"), "test", "rules", tmp_path / "test.yaml"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


def test_every_wait_counts_once_however_its_series_comes_and_goes(check):
    def waits(initiator):
        return f'wait_seconds_count{{initiator="{initiator}", outcome="completed",'

    series = {
        waits("now-and-then"): "_x200 1x60 stale _x200 1x60 stale _x200 1x60 stale",
        waits("from-before"): "40x300 42x1260",
        waits("restarted"): "5x300 7x300 1x300 3x660",
        waits("scrape-failed"): "9x300 stale _ 9x300 10x960",
    }
    counts = {"now-and-then": 3, "from-before": 2, "restarted": 5, "scrape-failed": 1}
    expected = {f'initiator="{name}"': count for name, count in counts.items()}

    check("Waits by initiator, in all namespaces", "Completed", series, expected)


def test_a_workloads_resizes_count_after_its_series_has_expired(check):
    series = {
        f'workload_finished_timestamp_seconds{{{WEB}, outcome="completed",': (
            "_x100 6000x60 stale _x200 21720x10 22380x60 stale"  # The first was before the day.
        ),
        f'workload_finished_timestamp_seconds{{{WEB}, outcome="evicted",': "_x500 30000x60 stale",
        f'workload_labels{{{WEB}, label_team="web",': "_x100 1x460 stale",
        'namespace_labels{namespace="shop", label_team="retail",': "1x1560",
    }

    check("Most resized workloads", "Resizes, at least", series, {f'{WEB}, label_team="web"': 3})


def test_a_namespace_has_one_team_whatever_became_of_its_label(check):
    series = {
        f'finished_total{{namespace="{name}", outcome="completed",': f"0x600 {count}x960"
        for name, count in {"moved": 1, "gone": 2, "bare": 4, "unknown": 8}.items()
    } | {
        'namespace_labels{namespace="moved", label_team="old",': "1x1500 stale",
        'namespace_labels{namespace="moved", label_team="new",': "_x1501 1x59",
        'namespace_labels{namespace="gone", label_team="old",': "1x1000 stale",
        'namespace_labels{namespace="gone", label_team="new",': "_x1001 1x59 stale",
        'namespace_labels{namespace="bare",': "1x1560",
    }
    expected = {'label_team="new"': 1, 'label_team="old"': 2, 'label_team="(no team)"': 12}

    check("By team", "Completed", series, expected)


def test_refusals_count_from_a_first_sample_and_across_a_restart(check):
    series = {
        'refused_total{namespace="expired", cause="quota",': "_x300 1x60 stale",
        'refused_total{namespace="restarted", cause="quota",': "_x300 0x60 3x60 0x60 2x1080",
    }
    expected = {'namespace="expired"': 2, 'namespace="restarted"': 10}  # Each replica has its own.

    check("By namespace", "Refused", series, expected)
