"""Structured log lines on standard error, as logfmt text or as JSON."""

import json
import logging
import re
from datetime import UTC, datetime

from kube_resize_exporter.kube.schema import Unreadable
from kube_resize_exporter.report.explain import describe
from kube_resize_exporter.resize.episode import Blocked, Finished, OomKilled, ResizeEvent, Started
from kube_resize_exporter.resize.observation import PodRef

log = logging.getLogger(__name__)

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message"}
_BARE_WORD = re.compile(r"[A-Za-z0-9_.:/@+-]+")


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "msg": record.getMessage(),
            **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
        }
        if record.exc_info:
            fields["error"] = self.formatException(record.exc_info)
        # JSON's escapes keep text from the cluster on one line, and harmless to a terminal.
        if self._as_json:
            return json.dumps(fields, default=str)
        return " ".join(f"{name}={_quoted(str(value))}" for name, value in fields.items())


def _quoted(text: str) -> str:
    return text if _BARE_WORD.fullmatch(text) else json.dumps(text)


def set_up(level: str, style: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=style == "json"))
    handler.setLevel(level.upper())
    # Libraries stay at warning: their debug lines may quote headers.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger(__package__).setLevel(level.upper())


def log_event(ref: PodRef, event: ResizeEvent) -> None:
    pod: dict[str, object] = ref._asdict()
    match event:
        case Started(changes, initiator):
            details = {"change": ", ".join(describe(changes)), "initiator": initiator or "unknown"}
            log.info("resize started", extra=pod | details)
        case Blocked(state, cause, message):
            details = {"state": state, "cause": cause, "kubelet_message": message}
            log.info("resize blocked", extra=pod | details)
        case Finished(outcome, seconds):
            duration = {} if seconds is None else {"duration_seconds": round(seconds, 3)}
            log.info("resize ended", extra=pod | {"outcome": outcome} | duration)
        case OomKilled(container, direction):
            details = {"container": container, "direction": direction}
            log.warning("container OOM-killed after a memory limit change", extra=pod | details)


def log_skip(kind: str, item: Unreadable) -> None:
    identity = {"namespace": item.metadata.namespace, kind: item.metadata.name}
    details = {name: value for name, value in identity.items() if value}
    log.warning("skipped a %s that cannot be read", kind, extra=details | {"reason": item.reason})
