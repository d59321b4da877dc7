"""What the installed `resize-alerts` prints."""

import subprocess

import pytest

from kube_resize_alerts.registry import ALERTS
from tests.support.exporter import BIN
from tests.support.paths import ROOT
from tests.support.tools import require

DEPLOY = ROOT / "deploy/prometheus"
SAMPLE = ROOT / "tests/released/0.1.0/settings.yaml"


@pytest.mark.parametrize(
    ("name", "arguments"), [("rules.yaml", []), ("prometheusrule.yaml", ["--format", "operator"])]
)
def test_the_committed_output_is_current(name, arguments):
    printed = subprocess.check_output([BIN / "resize-alerts", *arguments], text=True)
    assert (DEPLOY / name).read_text() == printed, "run `make generate`"


@pytest.mark.parametrize(
    ("arguments", "count"), [([], len(ALERTS)), (["--config", SAMPLE], len(ALERTS) - 1)]
)
def test_promtool_accepts_the_rules(tmp_path, arguments, count):
    rules = tmp_path / "rules.yaml"
    rules.write_bytes(subprocess.check_output([BIN / "resize-alerts", *arguments]))
    check = [require("promtool"), "check", "rules", "--lint-fatal", rules]
    assert f"SUCCESS: {count} rules found" in subprocess.check_output(check, text=True)
