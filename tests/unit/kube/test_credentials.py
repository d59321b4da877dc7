import json
import os
import ssl
import sys
import traceback

import pytest
import trustme
from kubernetes.aio.config import incluster_config

from kube_resize_exporter.errors import UserError
from kube_resize_exporter.kube import credentials, exec_plugin, kubeconfig
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.credentials import Credentials
from kube_resize_exporter.kube.errors import ApiError
from tests.support.apiserver import write_kubeconfig
from tests.support.pods import running
from tests.support.standin import StandIn, serving, until, watching

SECRET = "s3cret-t0ken"
NOWHERE = "https://127.0.0.1:1"


@pytest.fixture(autouse=True)
def _no_ambient_cluster(monkeypatch, tmp_path):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))


def plugin(code):
    version = "client.authentication.k8s.io/v1"
    return {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", code]}}


def printing(file):
    return plugin(f"import json; print(json.dumps({{'status': json.load(open({str(file)!r}))}}))")


@pytest.mark.parametrize("kind", ["token file", "exec plugin"])
async def test_a_rotated_token_is_picked_up_after_a_401(tmp_path, caplog, kind):
    file, server = tmp_path / "token", StandIn()

    def rotate(token):
        server.token = token
        file.write_text(f"{token}\n" if kind == "token file" else json.dumps({"token": token}))

    rotate(f"{SECRET}-1")
    user = {"tokenFile": "token"} if kind == "token file" else printing(file)
    async with watching(server, tmp_path, user=user) as exporter:
        await until(lambda: server.calls("watch"))
        saved = (tmp_path / "kubeconfig").read_bytes()
        rotate(f"{SECRET}-2")
        server.drop_watches()
        server.put(running())
        scrape = await exporter.shows(1, "exporter_tracked_pods")
    assert scrape.total("exporter_api_errors_total", reason="unauthorized") >= 1
    assert SECRET not in caplog.text
    assert (tmp_path / "kubeconfig").read_bytes() == saved


@pytest.fixture
def ca(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    return authority


def server_tls(ca, name="127.0.0.1"):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ca.issue_cert(name).configure_cert(context)
    return context


async def test_the_service_accounts_token_is_read_again_as_it_ages(tmp_path, monkeypatch, ca):
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    monkeypatch.setattr(credentials, "_MAX_AGE_SECONDS", 0)
    server = StandIn()
    async with serving(server.app(), server_tls(ca)) as url:
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", url.rpartition(":")[2])
        async with Client(Credentials()) as client:
            for server.token in ("first", "second"):
                (tmp_path / "token").write_text(server.token)
                assert await client.version() == (1, 34)


@pytest.mark.parametrize("kind", ["files", "exec plugin"])
async def test_a_rotated_client_certificate_is_picked_up(tmp_path, monkeypatch, ca, kind):
    monkeypatch.setattr(credentials, "_MAX_AGE_SECONDS", 0)

    def issue(authority):
        leaf = authority.issue_cert("client")
        cert, key = leaf.cert_chain_pems[0].bytes().decode(), leaf.private_key_pem.bytes().decode()
        (tmp_path / "client.crt").write_text(cert)
        (tmp_path / "client.key").write_text(key)
        status = {"clientCertificateData": cert, "clientKeyData": key}
        (tmp_path / "status.json").write_text(json.dumps(status))

    tls = server_tls(ca, "api.test")
    tls.verify_mode = ssl.CERT_REQUIRED
    ca.configure_trust(tls)
    files = {"client-certificate": "client.crt", "client-key": "client.key"}
    user = files if kind == "files" else printing(tmp_path / "status.json")
    cluster = {"certificate-authority": "ca.crt", "tls-server-name": "api.test"}
    async with serving(StandIn().app(), tls) as url:
        config = write_kubeconfig(tmp_path / "config", url, user, **cluster)
        async with Client(Credentials(config)) as client:
            issue(trustme.CA())
            with pytest.raises(ApiError):
                await client.version()
            issue(ca)
            assert await client.version() == (1, 34)


async def test_an_untrusted_server_is_refused_unless_the_kubeconfig_says_otherwise(tmp_path, ca):
    async with serving(StandIn().app(), server_tls(ca)) as url:
        async with Client(Credentials(write_kubeconfig(tmp_path / "a", url, {}))) as client:
            with pytest.raises(ApiError, match="certificate verify failed"):
                await client.version()
        insecure = write_kubeconfig(tmp_path / "b", url, {}, **{"insecure-skip-tls-verify": True})
        async with Client(Credentials(insecure)) as client:
            assert await client.version() == (1, 34)


async def test_kubeconfigs_merge_with_the_first_winning_and_the_context_is_pinned(
    tmp_path, monkeypatch
):
    first = write_kubeconfig(tmp_path / "first", NOWHERE, {"token": "first"})
    second = write_kubeconfig(tmp_path / "second", "https://127.0.0.1:2", {"token": "second"})
    first.write_bytes(first.read_text().encode("utf-16"))
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, [tmp_path / "no", first, second])))
    pinned = Credentials()
    second.write_text(json.dumps({"current-context": "production"}))
    access = await pinned.get()
    assert (str(access.server), access.headers) == (NOWHERE, {"Authorization": "Bearer first"})


@pytest.mark.parametrize(("token", "context"), [(False, None), (True, None), (True, "test")])
def test_a_pods_token_comes_before_the_default_kubeconfig(tmp_path, monkeypatch, token, context):
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setattr(kubeconfig, "_ACCOUNT_TOKEN", tmp_path if token else tmp_path / "absent")
    (tmp_path / ".kube").mkdir()
    default = write_kubeconfig(tmp_path / ".kube/config", NOWHERE, {})
    expected = [] if token and not context else [default]
    assert kubeconfig.find_kubeconfigs(None, context) == expected


@pytest.mark.parametrize(
    ("user", "cause"),
    [
        (plugin(f"import sys; sys.exit({SECRET!r})"), "exited with status 1"),
        (plugin(f"print({SECRET!r})"), "printed no ExecCredential"),
        (plugin("import time; time.sleep(60)"), "gave no answer"),
        ({"exec": {"command": "no-such-plugin"}}, "no-such-plugin cannot be run"),
        ({"token": f"{SECRET}\nX: y"}, "holds a line break"),
        ({"token": SECRET, "client-certificate": "absent.crt"}, "absent.crt"),
        ({"token": SECRET, "client-certificate-data": SECRET}, "malformed"),
        ({"tokenFile": "absent"}, "No such file"),
    ],
)
async def test_a_broken_credential_is_named_but_never_shown(tmp_path, monkeypatch, user, cause):
    if cause == "gave no answer":
        monkeypatch.setattr(exec_plugin, "_DEADLINE_SECONDS", 0.1)
    with pytest.raises((UserError, ApiError), match=cause) as raised:
        await Credentials(write_kubeconfig(tmp_path / "config", NOWHERE, user)).get()
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"users:\n- user: {{token: {SECRET}: x: [}}", "is not valid YAML at line 2"),
        (f"users: [{{user: {{token: {SECRET}}}}}]", "malformed entry under users"),
        (SECRET, "is not a kubeconfig"),
        ("", "sets no current-context"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: b}}]", "cluster 'b'"),
    ],
)
def test_a_broken_kubeconfig_is_named_but_never_quoted(tmp_path, text, cause):
    (tmp_path / "config").write_text(text)
    with pytest.raises(UserError, match=cause) as raised:
        Credentials(tmp_path / "config")
    assert SECRET not in str(raised.value)
