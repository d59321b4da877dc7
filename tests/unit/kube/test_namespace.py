"""The namespace that kubectl would use."""

import json

from kube_resize_exporter.kube import kubeconfig
from kube_resize_exporter.kube.credentials import Credentials
from tests.support.apiserver import write_kubeconfig


def test_the_context_outranks_the_pod_which_outranks_default(tmp_path, monkeypatch):
    path = write_kubeconfig(tmp_path / "config", "http://127.0.0.1:1", {})
    for variable in ("KUBERNETES_SERVICE_HOST", "POD_NAMESPACE"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(kubeconfig, "_ACCOUNT_TOKEN", tmp_path / "token")
    (tmp_path / "token").touch()
    (tmp_path / "namespace").write_text("ci\n")
    assert Credentials(path).namespace == "default"
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    assert Credentials(path).namespace == "ci"
    monkeypatch.setenv("POD_NAMESPACE", "jobs")
    assert Credentials(path).namespace == "jobs"
    config = json.loads(path.read_text())
    config["contexts"][0]["context"]["namespace"] = "shop"
    path.write_text(json.dumps(config))
    assert Credentials(path).namespace == "shop"
