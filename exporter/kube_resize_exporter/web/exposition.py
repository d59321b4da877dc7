"""Metrics in the format and encoding that a scraper asks for."""

import gzip
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder, gzip_accepted

from kube_resize_exporter.metrics.families import Families


@dataclass(frozen=True)
class Exposition:
    accept: str
    compressed: bool

    @classmethod
    def asked_for(cls, request: web.Request) -> "Exposition":
        accept_encoding = request.headers.get("Accept-Encoding", "")
        return cls(request.headers.get("Accept", ""), gzip_accepted(accept_encoding))

    @property
    def headers(self) -> dict[str, str]:
        _, content_type = choose_encoder(self.accept)
        headers = {"Content-Type": content_type, "Vary": "Accept, Accept-Encoding"}
        return headers | ({"Content-Encoding": "gzip"} if self.compressed else {})

    def encode(self, families: Families) -> bytes:
        registry = CollectorRegistry()
        registry.register(families)
        ProcessCollector(registry=registry)
        encoder, _ = choose_encoder(self.accept)
        body = encoder(registry)
        return gzip.compress(body, compresslevel=1) if self.compressed else body
