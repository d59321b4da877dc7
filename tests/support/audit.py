"""Audit events: those of a real API server, and more like them."""

import json
import uuid

from tests.support.paths import DATA
from tests.support.pods import at

AUDIT = DATA / "audit"
RECORDED_CAUSES = {
    "exceeds_node_cpu": 3,
    "exceeds_node_memory": 1,
    "qos_class": 2,
    "quota": 1,
    "limit_range": 1,
    "invalid": 4,
    "forbidden": 2,
    "unsupported": 2,
    "policy": 1,
    "other": 1,
}
RECORDED = [json.loads(line) for line in (AUDIT / "metadata.log").read_text().splitlines()]
[_QUOTA] = [event for event in RECORDED if "exceeded quota" in json.dumps(event)]


def refused(pod="web", namespace="shop", message=None, code=403, when=0, query="", **fields):
    """The recorded refusal by a quota, as a new request."""
    answer = {"code": code, "message": message or _QUOTA["responseStatus"]["message"]}
    return _QUOTA | {
        "auditID": str(uuid.uuid4()),
        "requestURI": f"/api/v1/namespaces/{namespace}/pods/{pod}/resize?{query}",
        "objectRef": _QUOTA["objectRef"] | {"namespace": namespace, "name": pod},
        "responseStatus": answer,
        "stageTimestamp": at(when),
        **fields,
    }


def forbidden(pod="web", namespace="shop", **fields):
    return refused(
        pod, namespace, annotations={"authorization.k8s.io/decision": "forbid"}, **fields
    )
