import pytest

from tests.support.process import eventually


@pytest.fixture(scope="module")
def operator_crds(apiserver):
    """The operator's two kinds by name only: any spec is accepted."""
    anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version = {"name": "v1", "served": True, "storage": True}
    for kind in ("ServiceMonitor", "PrometheusRule"):
        plural = f"{kind.lower()}s"
        spec = {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [version | {"schema": {"openAPIV3Schema": anything}}],
        }
        definition = {"metadata": {"name": f"{plural}.monitoring.coreos.com"}, "spec": spec}
        apiserver.call(
            "POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition
        )
    eventually(
        lambda: len(apiserver.call("GET", "/apis/monitoring.coreos.com/v1")["resources"]) > 1
    )
