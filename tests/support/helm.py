"""Runs helm on the chart, and a rendered container's command line as a kubelet would."""

import json
import os
import re
import subprocess

import yaml

from tests.support.exporter import Exporter, isolated_env
from tests.support.paths import ROOT
from tests.support.tools import require

CHART = ROOT / "deploy" / "chart"
NAME = "kube-resize-exporter"


def helm(*arguments, values=None, kubeconfig=os.devnull):
    command = [require("helm"), *arguments, "--kubeconfig", kubeconfig]
    if values:
        command += ["--values", "-"]
    return subprocess.run(
        command, input=json.dumps(values), capture_output=True, text=True, env=isolated_env()
    )


class Objects(list):
    """The Kubernetes objects in some YAML."""

    def __init__(self, text):
        super().__init__(filter(None, yaml.load_all(text, yaml.CSafeLoader)))

    def all(self, kind):
        return [each for each in self if each["kind"] == kind]

    def one(self, kind):
        (only,) = self.all(kind)
        return only


def render(release=NAME, *arguments, **values):
    done = helm("template", release, CHART, "--namespace=monitoring", *arguments, values=values)
    assert done.returncode == 0, done.stderr
    return Objects(done.stdout)


def container_of(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container


class PodExporter(Exporter):
    """A StatefulSet's pod, with its account's token. `mounts` maps mount paths to directories."""

    def __init__(self, directory, apiserver, statefulset, ordinal=0, mounts=None, **options):
        account = statefulset["spec"]["template"]["spec"]["serviceAccountName"]
        self.token = apiserver.token(statefulset["metadata"]["namespace"], account)
        container = container_of(statefulset)

        fields = {"metadata.labels['apps.kubernetes.io/pod-index']": str(ordinal)}
        env = {
            each["name"]: each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            for each in container.get("env", ())
        }
        arguments = [
            re.sub(r"\$\((\w+)\)", lambda v: env[v[1]], word) for word in container["args"]
        ]
        env["KUBECONFIG"] = apiserver.kubeconfig(self.token)
        for mount in container.get("volumeMounts", ()):
            source = str(mounts[mount["mountPath"]])
            arguments = [word.replace(mount["mountPath"], source) for word in arguments]

        # Exporter adds a --listen on loopback, and the last one wins.
        super().__init__(directory, *arguments, env=env, **options)
