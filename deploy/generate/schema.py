"""The chart's values.schema.json: each value has the type of its default, unless refined here."""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import structs

from kube_resize_alerts.registry import ALERTS
from kube_resize_alerts.settings import ALERT_LABELS
from kube_resize_alerts.tuning import Duration, TimeTuning, Tuning
from kube_resize_exporter.durations import RULE_DURATION, SCRAPE_DURATION
from kube_resize_exporter.metrics.catalogue import LABELS
from kube_resize_exporter.metrics.promql import LABEL_NAME, MATCHER

Schema = dict[str, Any]

_TYPES = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
_DNS_LABEL = "[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_SELECTOR = f"{MATCHER}(,{MATCHER})*"
_OR_ZERO = {"type": ["string", "integer"], "minimum": 0, "maximum": 0}


def of_values(defaults: dict[str, object]) -> Schema:
    schema = _infer("", defaults)
    # What a parent chart passes to a dependency.
    schema["properties"] |= {"global": {"type": "object"}, "enabled": {"type": "boolean"}}
    return {"$schema": "http://json-schema.org/draft-07/schema#", **schema}


def _text(pattern: str, *, unless: str = "") -> Schema:
    refused = {"not": {"pattern": unless}} if unless else {}
    return {"type": "string", "pattern": f"^({pattern})$", **refused}


def _section(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _tuning(defaults: Tuning) -> Schema:
    settings = {key.encode_name: _setting(key.type) for key in structs.fields(defaults)}
    settings["severity"] = _text("[a-zA-Z0-9_-]+")
    if isinstance(defaults, TimeTuning):
        settings["threshold"] = _text(RULE_DURATION, unless="^[^1-9]*$")
    return _section(settings)


def _setting(kind: type) -> Schema:
    if kind is Duration:
        return _text(RULE_DURATION, unless="^$") | _OR_ZERO
    schema = msgspec.json.schema(kind)
    if schema["type"] == "number":  # `helm --set` passes a fraction as text.
        whole = "0" if schema.get("exclusiveMaximum") == 1 else "[0-9]{1,9}"
        return schema | _text(rf"{whole}(\.[0-9]+)?") | {"type": ["number", "string"]}
    return schema


def _any_of(labels: Iterable[str]) -> str:
    return f"({'|'.join(sorted(labels))})"


_KUBERNETES_OBJECT: Schema = {"type": "object"}
_STRING_MAP: Schema = {"type": "object", "additionalProperties": {"type": "string"}}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_NAMESPACES = _text(f"({_DNS_LABEL}( *, *{_DNS_LABEL})*)?") | {
    "type": ["array", "string"],
    "items": _text(_DNS_LABEL),
}
_JOB = _text("[a-zA-Z0-9_./-]+")

# By the end of a value's path, so that `resources` covers `nodeAgent.resources` too.
_REFINED: dict[str, Schema] = {
    "image.repository": _text(r"([^/@\s]+/)*[a-z0-9._-]+"),
    "image.tag": _text(r"[\w.-]*"),
    "image.digest": _text("(sha256:[0-9a-f]{64})?"),
    "image.pullPolicy": {"enum": ["Always", "IfNotPresent", "Never"]},
    **dict.fromkeys(("nameOverride", "fullnameOverride"), _text("([a-z][a-z0-9-]*)?")),
    **dict.fromkeys(("replicas", "minReadySeconds"), _COUNT),
    "shards": _COUNT | {"minimum": 1},
    "service.port": _COUNT | {"minimum": 1, "maximum": 65535},
    "namespaces": _NAMESPACES,
    "namespacesDenylist": _NAMESPACES,
    "extraArgs": {"type": "array", "items": {"type": "string"}},
    "jobName": _JOB,
    "nodeAgentJobName": _JOB,
    "jobSelector": _text(f"({_SELECTOR})?", unless=rf'`|(^|,)\s*{_any_of(LABELS)}\s*=\s*"'),
    "apiserverSelector": _text(_SELECTOR, unless="`"),
    "clusterLabel": _text(
        LABEL_NAME, unless=f"^__|^{_any_of(LABELS | ALERT_LABELS | {'le', 'code'})}$"
    ),
    "interval": _text(SCRAPE_DURATION),
    "scrapeTimeout": _text(SCRAPE_DURATION),
    "alertLabels": _STRING_MAP
    | {"propertyNames": _text(LABEL_NAME, unless=f"^__|^{_any_of(ALERT_LABELS)}$")},
    "runbookBaseUrl": _text(r"[^\s{}?#]+"),
    "alerts": _section({alert.name: _tuning(alert.defaults) for alert in ALERTS}),
    "podResourcesDir": _text("/.+"),
    **dict.fromkeys(
        ("labels", "customLabels", "podLabels", "additionalLabels", "nodeSelector"), _STRING_MAP
    ),
    **dict.fromkeys(("annotations", "podAnnotations"), _STRING_MAP),
    **dict.fromkeys(("startupProbe", "livenessProbe", "readinessProbe"), _KUBERNETES_OBJECT),
    **dict.fromkeys(("securityContext", "containerSecurityContext"), _KUBERNETES_OBJECT),
    "resources": _section(dict.fromkeys(("requests", "limits"), _KUBERNETES_OBJECT)),
}


def _infer(path: str, default: object) -> Schema:
    for ending, refined in _REFINED.items():
        if path.endswith(f".{ending}"):
            return refined
    if not (isinstance(default, dict) and default):
        return {"type": _TYPES[type(default)]}
    properties = {key: _infer(f"{path}.{key}", value) for key, value in default.items()}
    # Helm drops a key that is set to null. That may empty a list or a map, but a template would
    # take a missing number for 0.
    required = [
        key
        for key, value in default.items()
        if "required" in properties[key] or not isinstance(value, list | dict)
    ]
    return _section(properties) | {"required": required}
