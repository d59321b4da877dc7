"""What `make dist` builds with the release workflow's arguments, used outside the checkout."""

import shutil
import subprocess
import sys
import venv

import pytest
import yaml

from kube_resize_exporter.version import VERSION
from tests.support.exporter import BIN, Exporter
from tests.support.helm import NAME, Objects, container_of, helm
from tests.support.paths import ROOT
from tests.support.tools import require

WORKFLOW = ROOT / ".github/workflows/release.yaml"
STEPS = {
    step.get("name"): step.get("run")
    for job in yaml.safe_load(WORKFLOW.read_text())["jobs"].values()
    for step in job["steps"]
}
RUNBOOKS = f"https://example.com/Team/Resizes/blob/v{VERSION}/docs/runbooks"


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A copy that shares our environment, so that the developer's own dist is spared."""
    copy = tmp_path_factory.mktemp("checkout")
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "dist"), dirs_exist_ok=True)
    (copy / ".venv").mkdir()
    (copy / ".venv/.dev").touch()  # Or make would install the copy there.
    return copy


def run_step(name, checkout, **env):
    github = {
        "GITHUB_SERVER_URL": "https://example.com",
        "GITHUB_REPOSITORY": "Team/Resizes",
        "GITHUB_REF_NAME": f"v{VERSION}",
        "GITHUB_OUTPUT": checkout / "output",
        "REGISTRY": "example.com",
        "MAKEFLAGS": f"--no-print-directory BIN={BIN}",
    }
    settings = [f"{name}={value}" for name, value in (github | env).items()]
    command = ["env", *settings, "bash", "-eo", "pipefail", "-c", STEPS[name]]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True)


@pytest.fixture(scope="module")
def dist(checkout):
    require("helm")
    assert run_step("Name the image", checkout).returncode == 0
    named = dict(line.split("=") for line in (checkout / "output").read_text().splitlines())
    assert named == {"image": "example.com/team/resizes", "version": VERSION}
    built = run_step("Build the packages", checkout, IMAGE=named["image"])
    assert built.returncode == 0, built.stderr
    return checkout / "dist"


def test_the_workflow_passes_actionlint():
    linted = subprocess.run([require("actionlint"), WORKFLOW], capture_output=True, text=True)
    assert (linted.returncode, linted.stdout) == (0, "")


@pytest.mark.parametrize(("tag", "status"), [(f"v{VERSION}", 0), ("v9.9.9", 1)])
def test_the_tag_must_name_the_version(checkout, tag, status):
    assert run_step("The tag names the version", checkout, GITHUB_REF_NAME=tag).returncode == status


def test_everything_has_the_one_version(dist):
    assert {path.name for path in dist.iterdir()} == {
        f"kube_resize_exporter-{VERSION}-py3-none-any.whl",
        f"kube_resize_exporter-{VERSION}.tar.gz",
        f"{NAME}-{VERSION}.tgz",
        "rules.yaml",
    }


def test_the_chart_and_the_rules_point_at_the_tag(dist):
    values = {"prometheusRule": {"enabled": True}}
    objects = Objects(helm("template", dist / f"{NAME}-{VERSION}.tgz", values=values).stdout)
    image = container_of(objects.one("StatefulSet"))["image"]
    assert image == f"example.com/team/resizes:{VERSION}"
    plain = yaml.safe_load((dist / "rules.yaml").read_text())
    for (group,) in (objects.one("PrometheusRule")["spec"]["groups"], plain["groups"]):
        links = {rule["alert"]: rule["annotations"]["runbook_url"] for rule in group["rules"]}
        assert links["KubePodResizeDeferred"] == f"{RUNBOOKS}/KubePodResizeDeferred.md"


def test_a_wheel_runs_outside_the_checkout(dist, tmp_path, monkeypatch):
    [wheel] = dist.glob("*.whl")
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
