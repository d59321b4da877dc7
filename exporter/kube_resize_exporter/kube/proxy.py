"""Which proxy leads to a server, by Go's rules. Python's own know no CIDR, and proxy loopback."""

import os
import re
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

SOCKS_SCHEMES = ("socks5", "socks5h")


def choose_proxy(server: URL, proxy_url: str) -> URL | None:
    """A kubeconfig's proxy-url holds whatever the environment says."""
    if proxy_url:
        return parse_url(proxy_url, "proxy-url", ("http", "https", "socks5"), implied="")
    variable = f"{server.scheme.upper()}_PROXY"
    if (proxy := _variable(variable)) and not _is_direct(server):
        return parse_url(proxy, variable, ("http", "https", *SOCKS_SCHEMES))
    return None


def parse_url(text: str, name: str, schemes: tuple[str, ...], implied: str = "http://") -> URL:
    with suppress(ValueError):  # Its message may quote a login.
        url = URL(text if "://" in text else implied + text)
        if url.host and url.scheme in schemes:
            return url
    raise ValueError(f"{name} is not a URL with one of the schemes {', '.join(schemes)}")


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _is_direct(server: URL) -> bool:
    host = server.host or ""
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    entries = (entry.strip() for entry in _variable("NO_PROXY").lower().split(","))
    return any(_covers(entry, host, server.port) for entry in entries)


def _covers(entry: str, host: str, port: int | None) -> bool:
    """Whether one entry of NO_PROXY does. One that is malformed covers nothing."""
    if entry == "*":
        return True
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]+)", entry):
        if with_port[2] != str(port):
            return False
        entry = with_port[1].strip("[]")
    if address := _address(host):
        try:
            return address in ip_network(entry, strict=False)
        except ValueError:
            return False
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and f".{host}".endswith(f".{entry}")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return ip_address(host)
    except ValueError:
        return None
