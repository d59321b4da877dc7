"""Metrics in the format and encoding that a scraper asks for."""

import gzip
from dataclasses import dataclass, field

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.exposition import choose_encoder, gzip_accepted

from kube_resize_exporter.metrics.families import Families


@dataclass(frozen=True)
class Exposition:
    """Equal if the bodies are, so that no variety of headers can lengthen the queue of scrapes."""

    accept: str = field(compare=False)
    media_type: str
    compressed: bool

    @classmethod
    def asked_for(cls, request: web.Request) -> "Exposition":
        accept = request.headers.get("Accept", "")
        _, content_type = choose_encoder(accept)
        compressed = gzip_accepted(request.headers.get("Accept-Encoding", ""))
        return cls(accept, content_type.partition(";")[0], compressed)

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
