"""A small cluster in which every kind of thing happens to a resize."""

from datetime import UTC, datetime, timedelta

from tests.support import audit, kubelet

# Ages in years read the same however long the tests take.
YEAR = 365.25 * 86400
TOO_LARGE = (
    "node didn't have enough allocatable resources: cpu, requested: 64000, allocatable: 4000"
)


class Story:
    """Resizes that are outstanding when the exporters start, and what becomes of them."""

    def __init__(self, cluster):
        for name in ("node-a", "node-b", "node-c", "node-d"):
            cluster.add_node(name, kubelet="v1.33.5" if name == "node-b" else "v1.34.3")
        cluster.run_pod("quiet", "idle", "node-d")
        self.big = cluster.run_pod("shop", "big", "node-a", cpu="2")
        for namespace, team in (("shop", "retail"), ("batch", "data"), ("quiet", "data")):
            labelled = {"metadata": {"labels": {"team": team}}}
            cluster.apiserver.ensure_namespace(namespace)
            cluster.apiserver.call("PATCH", f"/api/v1/namespaces/{namespace}", labelled)

        of_web = {"deployment": "web", "labels": {"team": "storefront"}}
        web = cluster.run_pod("shop", "web-1", "node-a", **of_web)
        web.resize(cpu="3")
        web.defer(ago=3 * YEAR)
        add_condition(web, "PodResizeInProgress")
        db = cluster.run_pod("shop", "db", "node-b")
        db.resize(cpu="64")
        db.refuse(ago=2 * YEAR)
        worker = cluster.run_pod("batch", "job", "node-c")
        worker.resize(memory="64Mi")
        worker.fail()

        self.slow = [
            cluster.run_pod("shop", f"web-{n}", node, **of_web)
            for n, node in ((2, "node-b"), (3, "node-c"), (4, "node-d"))
        ]
        for pod in self.slow:
            pod.resize(memory="128Mi")
            pod.admit(ago=2000)
        self.doomed = cluster.run_pod("shop", "web-5", "node-d", **of_web)
        self.young = cluster.run_pod("fresh", "new", "node-d")
        self.cluster = cluster
        self.apiserver = cluster.apiserver
        self.uids = {"big": self.big.uid, "web-1": web.uid, "job": worker.uid}

    def go_on(self):
        for pod in self.slow:
            pod.apply()
        self.slow[0].oom_kill()
        self.doomed.resize(cpu="64")
        self.doomed.refuse()
        self.doomed.evict()
        self.young.resize(cpu="250m")
        self.young.admit()
        made_guaranteed = {"name": "app", "resources": {"limits": {"cpu": "250m"}}}
        refused = self.apiserver.send(
            "PATCH", f"{self.young.path}/resize", {"spec": {"containers": [made_guaranteed]}}
        )
        assert refused.status == 422, refused.text

    def tune(self):
        """Yields after each of three resizes that land at once, and leaves a new limit pending."""
        etl = self.cluster.run_pod("batch", "etl-1", "node-c", deployment="etl")
        for cpu, memory in (("1", "512Mi"), ("2", None), ("1500m", "384Mi")):
            etl.resize(cpu, memory, manager="vpa-updater")
            etl.apply()
            yield
        limited = {"name": "app", "resources": {"limits": {"cpu": "3"}}}
        self.apiserver.call("PATCH", f"{self.big.path}/resize", {"spec": {"containers": [limited]}})
        yield

    def refusals(self):
        """New audit events, newest first."""
        now = datetime.now(UTC)

        def refused(pod, initiator, ago, kind=audit.refused, **fields):
            when = f"{now - timedelta(milliseconds=ago):%Y-%m-%dT%H:%M:%S.%fZ}"
            return kind(pod, query=f"fieldManager={initiator}", stageTimestamp=when, **fields)

        return [
            refused("web-3", "vpa-updater", 0, message=TOO_LARGE),
            refused("web-4", "vpa-updater", 0, message=TOO_LARGE),
            refused("big", "kubectl-patch", 1),
            refused("ghost", "curl", 2, audit.forbidden, namespace='x"&var-a=b'),
        ]


def add_condition(pod, kind):
    condition = {"type": kind, "status": "True", "lastTransitionTime": kubelet.stamp()}
    pod.call("PATCH", f"{pod.path}/status", {"status": {"conditions": [condition]}})
