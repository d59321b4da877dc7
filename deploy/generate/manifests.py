"""The chart's default install, for `kubectl apply`."""

import re
import subprocess
from pathlib import Path

import yaml

NAME = "kube-resize-exporter"
# For the cluster-wide objects. No release of the chart can have a colon in its names.
CLUSTER_WIDE_NAME = f"{NAME}:manifests"

_HEADER = "# Generated from deploy/chart by `make generate`. Change it in kustomization.yaml.\n"
_HELM_LABEL = re.compile(r"^ *(helm\.sh/chart|app\.kubernetes\.io/managed-by): .*\n", re.MULTILINE)


def render(helm: str, chart: Path) -> str:
    command = [helm, "template", NAME, str(chart), "--namespace", NAME, "--kube-version", "1.34.0"]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    # Written afresh and sorted, so that every version of helm gives the same bytes.
    objects = list(filter(None, yaml.safe_load_all(_HELM_LABEL.sub("", text))))
    for each in objects:
        if each["kind"] in ("ClusterRole", "ClusterRoleBinding"):
            each["metadata"]["name"] = CLUSTER_WIDE_NAME
        if each["kind"] == "ClusterRoleBinding":
            each["roleRef"]["name"] = CLUSTER_WIDE_NAME
    return _HEADER + yaml.safe_dump_all(sorted(objects, key=lambda o: o["kind"]), sort_keys=False)
