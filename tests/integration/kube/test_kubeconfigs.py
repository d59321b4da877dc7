"""If `kubectl get pods` works, so does `status`: as the same user, and by the same way."""

import base64
import json
import os
import pty
import secrets
import subprocess
from dataclasses import dataclass, field
from string import Template

import pytest
import yaml

from tests.support.access import INTERMEDIATE_NAME, LOGIN, NAME, PREFIX, SEEMINGLY_REMOTE, run_site
from tests.support.exporter import BIN, Exporter
from tests.support.tools import require

V1 = "client.authentication.k8s.io/v1"
ADMIN, ALICE, READER = "admin", "alice", "system:serviceaccount:default:reader"
PROMPT = "Enter the code ABCD-1234"
# Prints the status in its first argument. With $ASK, the token is what the user types.
PLUGIN = f"""#!/bin/sh
printf %s "$KUBERNETES_EXEC_INFO" > "$HOME/told"
echo '{PROMPT}' >&2
[ -z "$ASK" ] || {{ read -r token && set -- '{{"token": "'$token'"}}'; }} || exit 1
[ -n "$1" ] || exit 3
printf '{{"apiVersion": "%s", "kind": "ExecCredential", "status": %s}}' "${{SPEAKS:-{V1}}}" "$1"
"""


@dataclass
class Row:
    """A kubeconfig, in which `$name` stands for one of the `facts` below."""

    who: str | None = None  # As whom it works,
    error: str | None = None  # or what we say when it does not.
    user: dict = field(default_factory=lambda: {"token": "$token"})
    cluster: dict = field(default_factory=dict)
    env: dict = field(default_factory=dict)
    proxied: bool = False
    terminal: bool = False
    edit: object = lambda config: None
    dump: object = yaml.safe_dump


def plugin(status=None, env=None, **fields):
    config = {"apiVersion": V1, "command": "./plugin", "interactiveMode": "IfAvailable"}
    config["args"] = [json.dumps(status or {"token": "$jwt"})]
    config["env"] = env and [{"name": name, "value": value} for name, value in env.items()]
    return {"exec": config | fields}


def oidc(id_token):
    config = {"idp-issuer-url": "https://$issuer", "idp-certificate-authority-data": "$ca"}
    config |= {"client-id": "kubectl", "id-token": id_token, "refresh-token": "r0"}
    return {"auth-provider": {"name": "oidc", "config": config}}


def via(proxy_url, **cluster):
    return {"server": f"https://{NAME}:$port", "proxy-url": proxy_url} | cluster


def no_proxy(entries):
    return {"HTTPS_PROXY": "http://$http_proxy", "NO_PROXY": entries}


def merged(**later):
    """The row's file comes after one that is missing, and before `other/config`."""
    return {"env": {"KUBECONFIG": "$home/absent:$home/.kube/config:$home/other/config"}} | later


INLINE = {"client-certificate-data": "$cert", "client-key-data": "$key"}
FILES = {"client-certificate": "alice.crt", "client-key": "alice.key"}
ISSUED = {"clientCertificateData": "$cert_json", "clientKeyData": "$key_json"}
NO_CA = {"certificate-authority-data": None}
CA_FILE = NO_CA | {"certificate-authority": "ca.crt"}
BY_NAME = {"server": f"https://{NAME}:$port"}
BY_ADDRESS = {"server": f"https://{SEEMINGLY_REMOTE}:$port", "tls-server-name": NAME}
GATEWAY = {"server": f"https://$gateway{PREFIX}/"}
EXTENSION = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": ["a", 1]}}
MASTER = {"token": "$token", "as": "bob", "as-groups": ["dev", "system:masters"]}

TRUST = {
    "a CA file": Row(ADMIN, cluster=CA_FILE),
    "an intermediate CA": Row(
        ADMIN,
        cluster={"certificate-authority-data": "$middle_ca", "tls-server-name": INTERMEDIATE_NAME},
    ),
    "the system's CAs": Row(ADMIN, cluster=NO_CA, env={"SSL_CERT_FILE": "$home/.kube/ca.crt"}),
    "base64 with line breaks": Row(ADMIN, cluster={"certificate-authority-data": "$wrapped_ca"}),
    "no verification": Row(ADMIN, cluster=NO_CA | {"insecure-skip-tls-verify": True}),
    "another CA": Row(error="verify failed", cluster={"certificate-authority-data": "$middle_ca"}),
    "another name": Row(error="Hostname mismatch", cluster={"tls-server-name": "other.test"}),
    "a CA and no verification": Row(error="both", cluster={"insecure-skip-tls-verify": True}),
    "a CA twice": Row(error="cannot both be set", cluster={"certificate-authority": "ca.crt"}),
}
SERVERS = {
    "a path prefix and a password": Row(
        ADMIN, user=dict(zip(("username", "password"), LOGIN, strict=True)), cluster=GATEWAY
    ),
    "no scheme is HTTP": Row(error="answered 400", cluster={"server": "127.0.0.1:$port"}),
    # `kubectl proxy` would pass the token on, and the API server would see the reader.
    "HTTP carries no token": Row(
        ADMIN, user={"token": "$jwt"}, cluster={"server": "$kubectl_proxy"}
    ),
    "HTTP needs no user": Row(
        ADMIN, cluster={"server": "http://$kubectl_proxy"}, edit=lambda c: c.update(users=None)
    ),
}
USERS = {
    "a wrong token": Row(error="answered 401", user={"token": "wrong"}),
    "a token file beside a token": Row(READER, user={"token": "$token", "tokenFile": "jwt"}),
    "a token beside a missing file": Row(ADMIN, user={"token": "$token", "tokenFile": "absent"}),
    "an inline key": Row(ALICE, user=INLINE),
    "a key file": Row(ALICE, user=FILES),
    "no key": Row(error="needs client-key", user={"client-certificate-data": "$cert"}),
    "a token and a password": Row(error="both", user={"token": "$token", "username": "ann"}),
    "a missing user": Row(error="has no user 'u'", edit=lambda c: c.update(users=[])),
    "impersonation": Row(
        "bob", user=MASTER | {"as-uid": "7", "as-user-extra": {"example.org/team": ["a", "b"]}}
    ),
    "impersonation of the powerless": Row(error='"bob" cannot', user=MASTER | {"as-groups": None}),
    "groups of nobody": Row(error="need a user", user=MASTER | {"as": None}),
    "an OIDC id-token": Row(READER, user=oidc("$jwt")),
    "a removed auth-provider": Row(error="exec plugin", user={"auth-provider": {"name": "gcp"}}),
}
PLUGINS = {
    "a plugin": Row(READER, user=plugin()),
    "a v1beta1 plugin": Row(
        READER,
        user=plugin(env={"SPEAKS": f"{V1}beta1"}, apiVersion=f"{V1}beta1", interactiveMode=None),
    ),
    "a plugin on PATH": Row(
        READER, user=plugin(command="plugin", env={"PATH": "/bin"}), env={"PATH": "$home/.kube"}
    ),
    "a plugin's token and certificate": Row(ALICE, user=plugin(ISSUED | {"token": "$jwt"})),
    "a token beside a plugin": Row(ADMIN, user=plugin() | {"token": "$token"}),
    "a certificate beside a plugin": Row(ALICE, user=plugin() | INLINE),
    "a plugin is told of the cluster": Row(
        READER,
        user=plugin(provideClusterInfo=True),
        cluster=CA_FILE | {"extensions": [EXTENSION], "disable-compression": True},
    ),
    "a plugin asks": Row(READER, user=plugin(env={"ASK": "1"}), terminal=True),
    "a plugin may not ask": Row(
        error="status 1", user=plugin(env={"ASK": "1"}, interactiveMode="Never"), terminal=True
    ),
    "a plugin must ask": Row(error="needs a terminal", user=plugin(interactiveMode="Always")),
    "a plugin fails": Row(error="exited with status 3", user=plugin(args=None)),
    "a plugin is missing": Row(
        error="Get it with: brew install it",
        user=plugin(command="absent", installHint="Get it with:\n\n  brew install it\n"),
    ),
    "a plugin of another version": Row(error=V1, user=plugin(env={"SPEAKS": f"{V1}beta1"})),
    "no interactiveMode": Row(error="interactiveMode", user=plugin(interactiveMode=None)),
}
PROXIES = {
    "an HTTP proxy": Row(ADMIN, cluster=via("http://$login@$locked_http_proxy"), proxied=True),
    "an HTTP proxy refuses": Row(error="407", cluster=via("http://a:$token@$locked_http_proxy")),
    "an HTTPS proxy": Row(ADMIN, cluster=via("https://$https_proxy"), proxied=True),
    "SOCKS": Row(ALICE, user=INLINE, cluster=via("socks5://$socks_proxy"), proxied=True),
    "SOCKS with a login and tls-server-name": Row(
        ADMIN, cluster=via("socks5://$login@$locked_socks_proxy", **BY_ADDRESS), proxied=True
    ),
    "SOCKS refuses": Row(
        error="authentication failure", cluster=via("socks5://a:$token@$locked_socks_proxy")
    ),
    "SOCKS 4": Row(error="proxy-url is not", cluster=via("socks4://$socks_proxy")),
    "proxy-url holds for loopback": Row(
        ADMIN, cluster={"proxy-url": "http://$http_proxy"}, env={"NO_PROXY": "*"}, proxied=True
    ),
    "HTTPS_PROXY": Row(
        ADMIN, cluster=BY_NAME, env=no_proxy(f".{NAME},luster.test,{NAME}:1"), proxied=True
    ),
    "https_proxy without a scheme": Row(
        ADMIN, cluster=BY_ADDRESS, env={"https_proxy": "$http_proxy"}, proxied=True
    ),
    "HTTPS_PROXY with SOCKS": Row(
        ADMIN, cluster=BY_ADDRESS, env={"HTTPS_PROXY": "socks5://$socks_proxy"}, proxied=True
    ),
    "HTTPS_PROXY spares loopback": Row(ADMIN, env=no_proxy("")),
    "NO_PROXY with a CIDR": Row(ADMIN, cluster=BY_ADDRESS, env=no_proxy("a.test, 0.0.0.0/8")),
    "NO_PROXY with a port": Row(ADMIN, cluster=BY_ADDRESS, env=no_proxy("0.0.0.0:$port")),
}
TEXTS = {
    "JSON with tabs": Row(ADMIN, dump=lambda config: json.dumps(config, indent="\t")),
    "YAML with tabs, a date and a second document": Row(
        ADMIN, dump=lambda c: yaml.safe_dump(c).replace(": ctx", ":\t2024-01-01\t") + "---\n"
    ),
    "a name twice": Row(error="two users", edit=lambda c: c.update(users=c["users"] * 2)),
    "a missing context": Row(error="no context", edit=lambda c: c.update({"current-context": "x"})),
    "the first file wins": Row(ADMIN, **merged()),
    "a later file fills in": Row(READER, **merged(edit=lambda c: c.update(users=None))),
}
ROWS = TRUST | SERVERS | USERS | PLUGINS | PROXIES | TEXTS


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with run_site(tmp_path_factory.mktemp("site")) as running:
        yield running


@pytest.fixture(scope="module")
def alice(site):
    names = {"common_name": ALICE, "organization_name": "system:masters"}
    leaf = site.api.ca.issue_cert(ALICE, **names)
    return leaf.cert_chain_pems[0].bytes(), leaf.private_key_pem.bytes()


class Laptop:
    """A home with a kubeconfig in it, and the files that the rows name."""

    def __init__(self, directory, site, alice):
        self.site = site
        self.home = directory / "home"
        self.kubeconfig = self.home / ".kube/config"
        ca = site.api.ca.cert_pem.bytes()
        pems = {"ca": ca, "middle_ca": site.api.intermediate.cert_pem.bytes()}
        pems |= {"cert": alice[0], "key": alice[1]}
        self.facts = vars(site) | {
            **{name: base64.b64encode(pem).decode() for name, pem in pems.items()},
            **{f"{name}_json": json.dumps(pem.decode())[1:-1] for name, pem in pems.items()},
            "wrapped_ca": base64.encodebytes(ca).decode(),
            "token": site.api.admin_token,
            "port": site.api.port,
            "home": self.home,
            "login": "ann:p%40ss%20word",
        }
        other = {"current-context": "x", "users": [{"name": "u", "user": {"tokenFile": "token"}}]}
        files = {".kube/ca.crt": ca, ".kube/alice.crt": alice[0], ".kube/alice.key": alice[1]}
        files |= {".kube/jwt": f"{site.jwt}\n".encode(), ".kube/plugin": PLUGIN.encode()}
        files |= {"other/config": json.dumps(other).encode(), "other/token": site.jwt.encode()}
        for name, content in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_bytes(content)
        (self.home / ".kube/plugin").chmod(0o700)
        (self.home / "tmp").mkdir()
        self.env = {"HOME": str(self.home), "TMPDIR": str(self.home / "tmp"), "PATH": os.defpath}
        self.env["SSL_CERT_FILE"] = os.devnull  # Loading the system's CAs slows every start.

    def fill(self, value):
        if isinstance(value, dict):
            return {key: self.fill(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.fill(item) for item in value]
        return Template(value).substitute(self.facts) if isinstance(value, str) else value

    def set_up(self, row):
        cluster = {"server": "https://127.0.0.1:$port", "certificate-authority-data": "$ca"}
        config = {
            "current-context": "ctx",
            "contexts": [{"name": "ctx", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": cluster | row.cluster}],
            "users": [{"name": "u", "user": row.user}],
        }
        row.edit(config)
        self.kubeconfig.write_text(row.dump(self.fill(config)))
        self.env |= self.fill(row.env)
        self.terminal = row.terminal

    def files(self):
        return {path: path.read_bytes() for path in self.home.rglob("*") if path.is_file()}

    def kubectl(self):
        return self._run(
            require("kubectl"), "get", "pods", f"--cache-dir={self.site.api.directory}"
        )

    def status(self):
        before = self.files()
        outcome = self._run(BIN / "resize-exporter", "status")
        assert self.files() == before
        for secret in ("token", "jwt", "key", "login"):
            assert self.facts[secret] not in outcome.stderr
        return outcome

    def _run(self, *command):
        namespace, tunnels = f"n{secrets.token_hex(4)}", self.site.tunnels
        self.site.api.ensure_namespace(namespace)
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "wb", buffering=0) as typed, os.fdopen(terminal) as stdin:
            typed.write(f"{self.site.jwt}\n".encode() * 2)  # Google's kubectl logs in twice.
            done = subprocess.run(
                [*command, "-n", namespace],
                stdin=stdin if self.terminal else subprocess.DEVNULL,
                capture_output=True,
                text=True,
                env=self.env,
                timeout=120,
            )
        told = self.home / "told"
        outcome = Outcome(
            user=None if done.returncode else self.site.api.who_listed(namespace),
            proxied=self.site.tunnels > tunnels,
            plugin_was_told=json.loads(told.read_text()) if told.exists() else None,
            plugin_was_heard=PROMPT in done.stderr,
            stderr=done.stderr,
            code=done.returncode,
        )
        told.unlink(missing_ok=True)
        return outcome


@dataclass
class Outcome:
    user: dict | None
    proxied: bool
    plugin_was_told: dict | None
    plugin_was_heard: bool
    stderr: str = field(compare=False)
    code: int = field(compare=False)

    @property
    def who(self):
        return self.user and self.user["username"]


@pytest.fixture
def laptop(tmp_path, site, alice):
    return Laptop(tmp_path, site, alice)


@pytest.mark.parametrize("row", ROWS.values(), ids=ROWS)
def test_status_fares_as_kubectl_does(laptop, row):
    laptop.set_up(row)
    ours, control = laptop.status(), laptop.kubectl()
    assert (control.who, control.proxied) == (row.who, row.proxied), control.stderr
    assert ours == control, ours.stderr
    if row.error:
        [line] = ours.stderr.removeprefix(f"{PROMPT}\n").splitlines()
        assert ours.code == 2
        assert row.error in line


def test_only_kubectl_refreshes_an_oidc_login(laptop, site, tmp_path):
    claims = base64.urlsafe_b64encode(b'{"exp": 1, "sub": "???>>>"}').decode().rstrip("=")
    laptop.set_up(Row(user=oidc(f"e30.{claims}.c2ln")))
    assert "run kubectl once" in laptop.status().stderr
    with Exporter(tmp_path, "serve", env=laptop.env, ready="/healthz") as exporter:
        exporter.wait_until(lambda: "run kubectl once" in exporter.log, timeout=20)
        assert site.refreshes == 0
        assert laptop.kubectl().who == READER
        assert site.refreshes
        exporter.wait_until(lambda: exporter.get("/readyz").status == 200)


def test_serve_watches_through_socks(laptop, site, tmp_path):
    laptop.set_up(ROWS["SOCKS"])
    spec = {"nodeName": "a", "containers": [{"name": "a", "image": "a"}]}
    pod = {"metadata": {"name": "a"}, "spec": spec}
    with Exporter(tmp_path, "serve", env=laptop.env) as exporter:
        site.api.call("POST", "/api/v1/namespaces/default/pods", pod)
        exporter.wait_until(lambda: exporter.scrape().total("exporter_tracked_pods") == 1)


@pytest.mark.parametrize("user", [INLINE, plugin(ISSUED)], ids=["inline", "from a plugin"])
def test_serve_leaves_no_key_behind_when_killed(laptop, tmp_path, user):
    laptop.set_up(Row(user=user))
    before = laptop.files()
    with Exporter(tmp_path, "serve", env=laptop.env) as exporter:
        exporter.kill()
    (laptop.home / "told").unlink(missing_ok=True)
    assert laptop.files() == before
    assert PROMPT not in exporter.log


def test_serve_logs_a_missing_plugins_hint(laptop, tmp_path):
    laptop.set_up(ROWS["a plugin is missing"])
    with Exporter(tmp_path, "serve", env=laptop.env, ready="/healthz") as exporter:
        exporter.wait_until(lambda: "brew install it" in exporter.log, timeout=20)


def test_status_imports_only_what_its_credentials_need(laptop):
    laptop.set_up(Row(user=INLINE, env={"PYTHONPROFILEIMPORTTIME": "1"}))
    outcome = laptop.status()
    imported = {line.split()[-1] for line in outcome.stderr.splitlines()}
    assert outcome.who == ALICE
    assert imported & {"aiohttp", "aiohttp_socks", "kubernetes"} == {"aiohttp"}
