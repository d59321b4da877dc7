"""Lets the API server decide who may read our routes, as it does for its own /metrics."""

import asyncio
import hashlib
import logging
import re
import time
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.errors import ApiError, Reason

log = logging.getLogger(__name__)

_PROBES = ("/healthz", "/readyz")
# One permission guards every route. Asking about each route's own path would open
# /api/v1/resizes to all, because the system:discovery role lets every account get /api/*.
_PERMISSION = {"path": "/metrics", "verb": "get"}

_BEARER = re.compile(r"bearer +([\x21-\x7e]+)", re.IGNORECASE)
_ALLOWED_SECONDS = 60
_REFUSED_SECONDS = 5
_CACHE_SIZE = 1024
_CONCURRENT_REVIEWS = 4


class _User(msgspec.Struct):
    username: str = ""
    uid: str = ""
    groups: list[str] = []
    extra: dict[str, list[str]] = {}


class _Verdict(msgspec.Struct):
    authenticated: bool = False
    user: _User | None = None
    allowed: bool = False


class _Review(msgspec.Struct):
    status: _Verdict


def auth_filter(client: Client) -> Middleware:
    reviewer = _Reviewer(client)

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path in _PROBES:
            return await handler(request)
        bearer = _BEARER.fullmatch(request.headers.get("Authorization", ""))
        status = await reviewer.judge(bearer[1]) if bearer else HTTPStatus.UNAUTHORIZED
        if status is HTTPStatus.OK:
            return await handler(request)
        challenge = {"WWW-Authenticate": "Bearer"} if status is HTTPStatus.UNAUTHORIZED else {}
        return web.Response(status=status, text=f"{status.phrase}\n", headers=challenge)

    return guard


class _Reviewer:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._verdicts: dict[bytes, tuple[HTTPStatus, float]] = {}
        self._slots = asyncio.Semaphore(_CONCURRENT_REVIEWS)

    async def judge(self, token: str) -> HTTPStatus:
        key = hashlib.sha256(token.encode()).digest()
        status, expires = self._verdicts.get(key, (HTTPStatus.FORBIDDEN, 0))
        if time.monotonic() < expires:
            return status
        async with self._slots:  # Strangers must not be able to flood the API server through us.
            status = await self._review(token)
        self._verdicts.pop(key, None)
        if len(self._verdicts) >= _CACHE_SIZE:
            del self._verdicts[next(iter(self._verdicts))]
        lifetime = _ALLOWED_SECONDS if status is HTTPStatus.OK else _REFUSED_SECONDS
        self._verdicts[key] = (status, time.monotonic() + lifetime)
        return status

    async def _review(self, token: str) -> HTTPStatus:
        try:
            identity = await self._ask("authentication", "TokenReview", {"token": token})
            if not (identity.authenticated and (user := identity.user)):
                return HTTPStatus.UNAUTHORIZED
            who = {"user": user.username, "uid": user.uid, "groups": user.groups}
            what = {"extra": user.extra, "nonResourceAttributes": _PERMISSION}
            access = await self._ask("authorization", "SubjectAccessReview", {**who, **what})
        except ApiError as error:
            advice = "; grant create on tokenreviews and subjectaccessreviews"
            problem = str(error).replace(token, "[token]")
            problem += advice if error.reason is Reason.FORBIDDEN else ""
            log.warning("refused a request that could not be reviewed: %s", problem)
            return HTTPStatus.SERVICE_UNAVAILABLE
        return HTTPStatus.OK if access.allowed else HTTPStatus.FORBIDDEN

    async def _ask(self, group: str, kind: str, spec: dict[str, object]) -> _Verdict:
        version = f"{group}.k8s.io/v1"
        question = {"apiVersion": version, "kind": kind, "spec": spec}
        answer = await self._client.review(f"/apis/{version}/{kind.lower()}s", question, _Review)
        return answer.status
