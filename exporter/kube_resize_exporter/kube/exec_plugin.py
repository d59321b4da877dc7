"""Runs a kubeconfig's credential plugin.

The client library's runner has no deadline, and answers a failure by going on anonymously.
"""

import asyncio
import base64
import json
import os
from subprocess import DEVNULL, PIPE

from kube_resize_exporter.kube.errors import ApiError, Reason
from kube_resize_exporter.kube.kubeconfig import Context, Entry

_DEADLINE_SECONDS = 60
_SHARED_CLUSTER_FIELDS = (
    "server",
    "tls-server-name",
    "insecure-skip-tls-verify",
    "certificate-authority-data",
    "proxy-url",
)


async def run_plugin(context: Context) -> Entry:
    """The credential that the plugin prints, as the fields of a kubeconfig user."""
    plugin = context.user["exec"]
    command = [plugin["command"], *map(str, plugin.get("args") or ())]

    def failure(what: str) -> ApiError:
        # Never its output: that may hold a credential.
        return ApiError(Reason.CREDENTIALS, f"the credential plugin {command[0]} {what}")

    try:
        process = await asyncio.create_subprocess_exec(
            *command, env=_environment(context), stdin=DEVNULL, stdout=PIPE, stderr=DEVNULL
        )
    except OSError as error:
        raise failure(f"cannot be run: {error.strerror}") from None
    try:
        async with asyncio.timeout(_DEADLINE_SECONDS):
            output, _ = await process.communicate()
    except TimeoutError:
        raise failure(f"gave no answer in {_DEADLINE_SECONDS} s") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise failure(f"exited with status {process.returncode}; run it by hand to see why")
    try:
        return _as_user(json.loads(output)["status"])
    except (ValueError, KeyError, TypeError, AttributeError):
        raise failure("printed no ExecCredential with a token or a certificate") from None


def _environment(context: Context) -> dict[str, str]:
    plugin = context.user["exec"]
    spec: Entry = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {k: v for k, v in context.cluster.items() if k in _SHARED_CLUSTER_FIELDS}
    request = {"apiVersion": plugin.get("apiVersion"), "kind": "ExecCredential", "spec": spec}
    configured = {item["name"]: str(item["value"]) for item in plugin.get("env") or ()}
    return {**os.environ, **configured, "KUBERNETES_EXEC_INFO": json.dumps(request)}


def _as_user(status: Entry) -> Entry:
    if status.get("token"):
        return {"token": status["token"]}
    return {
        "client-certificate-data": base64.b64encode(status["clientCertificateData"].encode()),
        "client-key-data": base64.b64encode(status["clientKeyData"].encode()),
    }
