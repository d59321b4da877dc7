"""What the installed `resize-alerts` prints."""

import subprocess

import pytest
import yaml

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
    "arguments", [[], ["--config", SAMPLE], ["--owner-label=team", "--profile=vpa", "--slo=0.99"]]
)
def test_the_oldest_and_the_newest_prometheus_and_vmalert_load_the_rules(tmp_path, arguments):
    rules = tmp_path / "rules.yaml"
    rules.write_bytes(subprocess.check_output([BIN / "resize-alerts", *arguments]))
    (group,) = yaml.safe_load(rules.read_text())["groups"]
    for promtool in ("promtool", "promtool-3"):
        check = [require(promtool), "check", "rules", "--lint-fatal", rules]
        said = subprocess.check_output(check, text=True)
        assert f"SUCCESS: {len(group['rules'])} rules found" in said

    vmalert = [require("vmalert"), "-dryRun", f"-rule={rules}"]
    subprocess.run(vmalert, check=True)
    rules.write_text(rules.read_text().replace("| query", "| no_such_function"))
    assert subprocess.run(vmalert).returncode
