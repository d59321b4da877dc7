"""Runs helm on the chart, and a rendered container's command line as a kubelet would."""

import json
import os
import re
import ssl
import subprocess

import trustme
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


class Release:
    """A release of the chart, in a `restricted` namespace of the same name."""

    def __init__(self, apiserver, name):
        self.apiserver = apiserver
        self.name = name
        self.kubeconfig = apiserver.kubeconfig()
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        apiserver.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})

    def helm(self, *arguments, **values):
        done = helm(*arguments, "-n", self.name, values=values, kubeconfig=self.kubeconfig)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def install(self, **values):
        self.helm("install", self.name, CHART, **values)

    def upgrade(self, **values):
        self.helm("upgrade", self.name, CHART, "--reset-values", **values)

    def workload(self, kind="statefulsets"):
        path = f"/apis/apps/v1/namespaces/{self.name}/{kind}"
        (only,) = self.apiserver.call("GET", path)["items"]
        return only


def container_of(workload):
    (container,) = workload["spec"]["template"]["spec"]["containers"]
    return container


def tls_secret(directory):
    """Writes a TLS Secret's files, and gives a client that trusts them."""
    ca = trustme.CA()
    certificate = ca.issue_cert("127.0.0.1")
    certificate.cert_chain_pems[0].write_to_path(directory / "tls.crt")
    certificate.private_key_pem.write_to_path(directory / "tls.key")
    return ssl.create_default_context(cadata=ca.cert_pem.bytes().decode())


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
