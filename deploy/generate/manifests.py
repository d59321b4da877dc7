"""The chart's default install, for `kubectl apply`."""

import re
import subprocess
from pathlib import Path

import yaml

NAME = "kube-resize-exporter"

_HEADER = "# Generated from deploy/chart by `make generate`. Change it in kustomization.yaml.\n"
_HELM_LABEL = re.compile(r"^ *(helm\.sh/chart|app\.kubernetes\.io/managed-by): .*\n", re.MULTILINE)


def render(helm: str, chart: Path) -> str:
    command = [helm, "template", NAME, str(chart), "--namespace", NAME, "--kube-version", "1.34.0"]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    # Written afresh and sorted, so that every version of helm gives the same bytes.
    objects = filter(None, yaml.safe_load_all(_HELM_LABEL.sub("", text)))
    return _HEADER + yaml.safe_dump_all(sorted(objects, key=lambda o: o["kind"]), sort_keys=False)
