"""Where the API server is and how to prove who we are, read again as credentials rotate."""

import asyncio
import ssl
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kubernetes.aio import config
from kubernetes.aio.client import Configuration
from yarl import URL

from kube_resize_exporter.errors import UserError
from kube_resize_exporter.kube.errors import ApiError
from kube_resize_exporter.kube.exec_plugin import run_plugin
from kube_resize_exporter.kube.kubeconfig import Context, find_kubeconfigs, read_context

# As client-go does for token files. The kubelet rotates a token minutes before it expires.
_MAX_AGE_SECONDS = 60


@dataclass(frozen=True, repr=False)
class Access:
    server: URL
    headers: dict[str, str]
    tls: ssl.SSLContext
    tls_server_name: str | None
    proxy: str | None


class Credentials:
    def __init__(self, kubeconfig: Path | None = None, context: str | None = None) -> None:
        self._paths = find_kubeconfigs(kubeconfig, context)
        # Pinned, so that `kubectl config use-context` cannot move us to another cluster.
        self._context = read_context(self._paths, context).name if self._paths else None
        self._access: Access | None = None
        self._expires = 0.0
        self._lock = asyncio.Lock()

    async def get(self) -> Access:
        """Raises UserError for a broken configuration, and ApiError if a plugin fails."""
        async with self._lock:
            if self._access is None or time.monotonic() >= self._expires:
                self._access = await self._load()
                self._expires = time.monotonic() + _MAX_AGE_SECONDS
            return self._access

    def forget(self) -> None:
        self._access = None

    async def _load(self) -> Access:
        settings = Configuration()
        settings.proxy = None
        try:
            if self._paths:
                await _load_context(read_context(self._paths, self._context), settings)
            else:
                config.load_incluster_config(settings, try_refresh_token=False)
            return _access(settings)
        except (UserError, ApiError):
            raise
        except (config.ConfigException, OSError) as error:
            raise UserError(f"cannot load the credentials of {self._source}: {error}") from None
        except Exception as error:  # The library raises many kinds, whose text may quote a secret.
            problem = type(error).__name__
            raise UserError(
                f"the credentials of {self._source} are malformed ({problem})"
            ) from None

    @property
    def _source(self) -> str:
        return f"context {self._context!r}" if self._paths else "the pod's service account"


async def _load_context(context: Context, settings: Any) -> None:
    user = dict(context.user)
    if "exec" in user:
        del user["exec"]
        user |= await run_plugin(context)
    elif "tokenFile" in user:  # The library prefers a token beside it, but it is this that rotates.
        user["token"] = await asyncio.to_thread(Path(user.pop("tokenFile")).read_text, "utf-8-sig")
    document = {
        "contexts": [{"name": context.name, "context": {"cluster": "cluster", "user": "user"}}],
        "clusters": [{"name": "cluster", "cluster": context.cluster}],
        # The library cannot do without a user entry, even an anonymous one.
        "users": [{"name": "user", "user": user or {"token": ""}}],
    }
    await config.load_kube_config_from_dict(document, context.name, settings)


def _access(settings: Any) -> Access:
    # Not create_default_context(): from Python 3.13 it rejects the CAs of older clusters.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not settings.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    elif settings.ssl_ca_cert:
        tls.load_verify_locations(settings.ssl_ca_cert)
    elif settings.host.startswith("https"):
        tls.load_default_certs()
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file, password="")
    scheme, _, token = settings.api_key.get("BearerToken", "").partition(" ")
    token = token.strip()
    if not token.isprintable():
        raise config.ConfigException("the token holds a line break or a control character")
    return Access(
        server=URL(settings.host).with_user(None),
        headers={"Authorization": f"{scheme.capitalize()} {token}"} if token else {},
        tls=tls,
        tls_server_name=settings.tls_server_name,
        proxy=settings.proxy,
    )
