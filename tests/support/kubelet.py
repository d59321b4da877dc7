"""Creates nodes and pods on a real API server, and writes pod status as a kubelet would."""

from datetime import UTC, datetime, timedelta

DEFERRED = "Node didn't have enough resource: cpu, requested: 3000, used: 1500, capacity: 4000"
INFEASIBLE = "Node didn't have enough capacity: cpu, requested: 64000, capacity: 4000"
ERROR = (
    "cannot decrease memory limits: "
    "attempting to set pod memory limit (67108864) below current usage (106053632)"
)


def stamp(seconds_ago=0):
    return (datetime.now(UTC) - timedelta(seconds=seconds_ago)).strftime("%Y-%m-%dT%H:%M:%SZ")


class Cluster:
    """`legacy` kubelets (up to 1.32) report in status.resize instead of in conditions."""

    def __init__(self, apiserver, legacy=False):
        self.apiserver = apiserver
        self.legacy = legacy

    def add_node(self, name, cpu="4", memory="8Gi", kubelet="v1.34.3"):
        offered = {"cpu": cpu, "memory": memory}
        info = {"kubeletVersion": kubelet, "containerRuntimeVersion": "containerd://1.7.27"}
        status = {"capacity": offered, "allocatable": offered, "nodeInfo": info}
        self.apiserver.call("POST", "/api/v1/nodes", {"metadata": {"name": name}, "status": status})

    def run_pod(
        self, namespace, name, node, cpu="500m", memory="256Mi", deployment=None, labels=None
    ):
        """A running Burstable pod with one container, `app`, whose only limit is on memory."""
        metadata = {"name": name, "labels": dict(labels or {})}
        if deployment:
            metadata["labels"]["pod-template-hash"] = "5d4f8b7c9"
            owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True}
            metadata["ownerReferences"] = [
                {**owner, "name": f"{deployment}-5d4f8b7c9", "uid": f"uid-of-{deployment}"}
            ]
        container = {"name": "app", "image": "app", "resources": _resources(cpu, memory)}
        spec = {"nodeName": node, "containers": [container]}
        pods = f"/api/v1/namespaces/{namespace}/pods"
        self.apiserver.ensure_namespace(namespace)
        created = self.apiserver.call("POST", pods, {"metadata": metadata, "spec": spec})
        pod = Pod(self, f"{pods}/{name}", created["metadata"]["uid"])
        pod.apply()
        return pod


class Pod:
    """`ago` backdates a condition, which gives its age to an exporter that starts afterwards."""

    def __init__(self, cluster, path, uid):
        self.call = cluster.apiserver.call
        self.legacy = cluster.legacy
        self.path = path
        self.uid = uid

    def resize(self, cpu=None, memory=None, manager="kubectl-patch"):
        patch = {"spec": {"containers": [{"name": "app", "resources": _resources(cpu, memory)}]}}
        self.call("PATCH", f"{self.path}/resize?fieldManager={manager}", patch)

    def defer(self, message=DEFERRED, ago=0):
        self._report(("PodResizePending", "Deferred", message, ago))

    def refuse(self, message=INFEASIBLE, ago=0):
        self._report(("PodResizePending", "Infeasible", message, ago))

    def admit(self, ago=0):
        self._report(("PodResizeInProgress", "", "", ago), allocate=True)

    def fail(self, message=ERROR, ago=0):
        self._report(("PodResizeInProgress", "Error", message, ago), allocate=True)

    def apply(self):
        self._report(None, allocate=True, actuate=True)

    def oom_kill(self):
        pod = self.call("GET", self.path)
        container = pod["status"]["containerStatuses"][0]
        container["restartCount"] += 1
        killed = {"reason": "OOMKilled", "exitCode": 137, "finishedAt": stamp()}
        container["lastState"] = {"terminated": killed}
        self.call("PUT", f"{self.path}/status", pod)

    def evict(self):
        name = self.path.rpartition("/")[2]
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        self.call("POST", f"{self.path}/eviction", eviction)
        self.delete()

    def delete(self):
        self.call("DELETE", f"{self.path}?gracePeriodSeconds=0")

    def _report(self, condition, allocate=False, actuate=False):
        pod = self.call("GET", self.path)
        desired = pod["spec"]["containers"][0]["resources"]
        generation = pod["metadata"].get("generation")
        status = pod["status"]
        running = {"name": "app", "restartCount": 0, "state": {"running": {"startedAt": stamp()}}}
        container = status.setdefault("containerStatuses", [running])[0]
        if allocate and not self.legacy:
            container["allocatedResources"] = desired["requests"]
        if actuate:
            container["resources"] = desired
        status.update(phase="Running", conditions=[], resize="")
        if not self.legacy:
            status["observedGeneration"] = generation
        if condition:
            kind, reason, message, ago = condition
            if self.legacy:
                status["resize"] = reason or "InProgress"
            else:
                shown = {"type": kind, "status": "True", "reason": reason, "message": message}
                when = {"lastTransitionTime": stamp(ago), "observedGeneration": generation}
                status["conditions"] = [shown | when]
        self.call("PUT", f"{self.path}/status", pod)


def _resources(cpu, memory):
    limits = {"memory": memory} if memory else {}
    return {"requests": limits | ({"cpu": cpu} if cpu else {}), "limits": limits}
