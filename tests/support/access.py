"""What stands between people and a real kube-apiserver: proxies, a gateway, an OIDC issuer."""

import base64
import json
import select
import socket
import socketserver
import ssl
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from unittest import mock

import trustme

from tests.support import apiserver
from tests.support.process import Process, eventually, fetch, free_port
from tests.support.tools import require

# Only the proxies below know these names.
NAME = "api.cluster.test"
INTERMEDIATE_NAME = "rke2.cluster.test"
# Go takes this address for a remote one, and Linux leads it to loopback.
SEEMINGLY_REMOTE = "0.0.0.0"
LOGIN = ("ann", "p@ss word")
BASIC = "Basic " + base64.b64encode(":".join(LOGIN).encode()).decode()
PREFIX = "/k8s/clusters/c-1"


class AuditedApiServer(apiserver.ApiServer):
    """Has a certificate for each of the names above, and tells who listed pods."""

    def __init__(self, directory, *arguments, **options):
        super().__init__(directory, *arguments, **options)
        self.intermediate = trustme.CA().create_child_ca()
        for name, ca in {NAME: self.ca, INTERMEDIATE_NAME: self.intermediate}.items():
            file = directory / f"{name}.pem"
            ca.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(file)
            self.command.append(f"--tls-sni-cert-key={file},{file}:{name}")
        rule = {"level": "Metadata", "verbs": ["list"], "resources": [{"resources": ["pods"]}]}
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [rule]}
        (directory / "audit.json").write_text(json.dumps(policy))
        self.command.append(f"--audit-policy-file={directory}/audit.json")
        self.command.append(f"--audit-log-path={directory}/audit.log")

    def who_listed(self, namespace):
        def find():
            for line in (self.directory / "audit.log").read_text().split("\n")[:-1]:
                event = json.loads(line)
                answered = event["stage"] == "ResponseComplete"
                if answered and event["objectRef"].get("namespace") == namespace:
                    return event.get("impersonatedUser") or event["user"]
            return None

        return eventually(find)


class _Tunnel(socketserver.StreamRequestHandler):
    """Leads to the API server and nowhere else."""

    rbufsize = 0

    def relay(self, host, port, greeting):
        site = self.server.site
        assert host in (NAME, SEEMINGLY_REMOTE, "127.0.0.1")
        assert port == site.api.port
        site.tunnels += 1
        with socket.create_connection(("127.0.0.1", port)) as upstream, suppress(OSError):
            self.wfile.write(greeting)
            other = {self.connection: upstream, upstream: self.connection}
            while True:
                for end in select.select(list(other), [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return
                    other[end].sendall(data)


class _Connect(_Tunnel):
    def handle(self):
        request, *headers = iter(lambda: self.rfile.readline().decode().strip(), "")
        host, port = request.split()[1].split(":")
        if self.server.needs_login and f"Proxy-Authorization: {BASIC}" not in headers:
            self.wfile.write(b"HTTP/1.1 407 Login needed\r\nContent-Length: 0\r\n\r\n")
        else:
            self.relay(host, int(port), b"HTTP/1.1 200 OK\r\n\r\n")


class _Socks(_Tunnel):
    """RFC 1928, with the login of RFC 1929."""

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def handle(self):
        self.rfile.read(1)
        self.counted()
        self.wfile.write(b"\5\2" if self.server.needs_login else b"\5\0")
        if self.server.needs_login:
            self.rfile.read(1)
            known = (self.counted().decode(), self.counted().decode()) == LOGIN
            self.wfile.write(b"\1\0" if known else b"\1\1")
            if not known:
                return
        is_name = self.rfile.read(4)[3] == 3
        host = self.counted().decode() if is_name else socket.inet_ntoa(self.rfile.read(4))
        self.relay(host, int.from_bytes(self.rfile.read(2)), b"\5\0\0\1" + bytes(6))


class _Web(BaseHTTPRequestHandler):
    def answer(self, status, body):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class _Gateway(_Web):
    """Takes a password, and serves the cluster under a path, as Rancher does."""

    def do_GET(self):
        if self.headers["Authorization"] != BASIC or not self.path.startswith(f"{PREFIX}/"):
            return self.answer(401, b"{}")
        response = self.server.site.api.send("GET", self.path.removeprefix(PREFIX))
        return self.answer(response.status, response.body)


class _Issuer(_Web):
    """Replaces the refresh token each time that it is used, as Dex does."""

    def do_GET(self):
        site = self.server.site
        self.answer(200, json.dumps({"token_endpoint": f"https://{site.issuer}/token"}).encode())

    def do_POST(self):
        site = self.server.site
        self.rfile.read(int(self.headers["Content-Length"]))
        site.refreshes += 1
        tokens = {"access_token": "-", "id_token": site.jwt, "refresh_token": f"r{site.refreshes}"}
        self.answer(200, json.dumps(tokens).encode())


class Site:
    """A cluster and its surroundings. Each server's attribute is its `host:port`."""

    def __init__(self, api, stack):
        self.api = api
        self.tunnels = self.refreshes = 0
        self._stack = stack
        self.jwt = api.token("default", "reader")
        api.grant("default", "reader", {"apiGroups": [""], "resources": ["*"], "verbs": ["*"]})
        self.http_proxy = self._serve(_Connect)
        self.https_proxy = self._serve(_Connect, tls=True)
        self.locked_http_proxy = self._serve(_Connect, needs_login=True)
        self.socks_proxy = self._serve(_Socks)
        self.locked_socks_proxy = self._serve(_Socks, needs_login=True)
        self.gateway = self._serve(_Gateway, tls=True)
        self.issuer = self._serve(_Issuer, tls=True)
        self.kubectl_proxy = self._run_kubectl_proxy()

    def _serve(self, handler, *, tls=False, needs_login=False):
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler)
        server.daemon_threads, server.site, server.needs_login = True, self, needs_login
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self.api.ca.issue_cert("127.0.0.1").configure_cert(context)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self._stack.enter_context(server)
        self._stack.callback(server.shutdown)
        return f"127.0.0.1:{server.server_address[1]}"

    def _run_kubectl_proxy(self):
        port, directory = free_port(), self.api.directory
        kubeconfig = f"--kubeconfig={self.api.kubeconfig()}"
        command = [require("kubectl"), "proxy", kubeconfig, f"--port={port}"]
        proxy = Process(command, directory / "proxy.log", {"HOME": str(directory)})
        self._stack.enter_context(proxy)
        proxy.wait_until(lambda: fetch(f"http://127.0.0.1:{port}/version").status == 200)
        return f"127.0.0.1:{port}"


@contextmanager
def run_site(directory):
    with ExitStack() as stack:
        with mock.patch.object(apiserver, "ApiServer", AuditedApiServer):
            api = stack.enter_context(apiserver.run_apiserver(directory))
        yield Site(api, stack)
