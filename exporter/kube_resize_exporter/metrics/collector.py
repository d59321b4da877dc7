"""Turns a snapshot into the exporter's metrics."""

from collections import Counter
from collections.abc import Iterable
from itertools import product

from kube_resize_exporter.cluster.counters import Counts, NamespaceCounters
from kube_resize_exporter.cluster.refusals import RefusalCounts
from kube_resize_exporter.cluster.snapshot import Outstanding, Snapshot
from kube_resize_exporter.kube.errors import Reason
from kube_resize_exporter.kube.health import WatchHealth
from kube_resize_exporter.metrics import catalogue as metric
from kube_resize_exporter.metrics.catalogue import Metric
from kube_resize_exporter.metrics.families import Families
from kube_resize_exporter.metrics.owners import add_owners
from kube_resize_exporter.resize.observation import PodRef
from kube_resize_exporter.resize.refusal import Refusal
from kube_resize_exporter.resources.amounts import NOTHING, Amounts
from kube_resize_exporter.resources.container import of_a_few_containers
from kube_resize_exporter.resources.quantity import in_units
from kube_resize_exporter.version import VERSION
from kube_resize_exporter.vocabulary import (
    CAUSES,
    RESOURCES,
    Direction,
    Outcome,
    RefusalCause,
    Requirement,
    Resource,
    Result,
    State,
)

_BLOCKED = {
    State.DEFERRED: metric.DEFERRED,
    State.INFEASIBLE: metric.INFEASIBLE,
    State.ERROR: metric.ERRORS,
}
_ACTUAL_AND_DESIRED = {
    Requirement.REQUESTS: (metric.CONTAINER_ACTUAL_REQUESTS, metric.CONTAINER_DESIRED_REQUESTS),
    Requirement.LIMITS: (metric.CONTAINER_ACTUAL_LIMITS, metric.CONTAINER_DESIRED_LIMITS),
}


def collect(snapshot: Snapshot) -> Families:
    settings, watches = snapshot.settings, snapshot.watches
    out = Families(metric.EXPORTER_SECTIONS)
    shard = str(settings.scope.shard)
    detailed = snapshot.outstanding[: settings.max_detailed_pods]
    for pod in detailed:
        _add_pod(out, pod, snapshot)
    for seen in snapshot.limit_gaps[: settings.max_detailed_pods]:
        for limit in seen.shape.limits_left_behind:
            labels = seen.ref.identity
            _add_amount(out, metric.POD_LIMIT_GAP, limit.resource, limit.growth, **labels)
    _add_namespaces(out, snapshot, shard)
    _add_nodes(out, snapshot, settings.all_nodes)
    _add_aftermath(out, snapshot.counts, shard)
    if snapshot.refusals:
        _add_refusals(out, snapshot.refusals, snapshot.namespaces, shard)
    add_owners(out, snapshot, shard)
    _add_all_resizes(out, snapshot.counts, shard)
    for resource in dict.fromkeys(watch.resource for watch in watches):
        _add_watches(out, [w for w in watches if w.resource == resource], resource, shard)
        out.add(
            metric.SKIPPED_OBJECTS,
            snapshot.counts.skipped[resource],
            shard=shard,
            resource=resource,
        )
    out.add(metric.BUILD_INFO, 1, shard=shard, version=VERSION)
    out.add(metric.TRACKED_PODS, snapshot.tracked_pods, shard=shard)
    out.add(metric.OMITTED_PODS, len(snapshot.outstanding) - len(detailed), shard=shard)
    out.add(metric.OBJECTIVE_SECONDS, settings.objective, shard=shard)
    out.add(metric.TOTAL_SHARDS, settings.scope.total_shards, shard=shard)
    return out


def _add_amount(out: Families, of: Metric, resource: Resource, value: int, **labels: str) -> None:
    unit = RESOURCES[resource].unit
    out.add(of, in_units(resource, value), **labels, resource=resource, unit=unit)


def _add_amounts(out: Families, of: Metric, amounts: Amounts, **labels: str) -> None:
    for resource in Resource:
        _add_amount(out, of, resource, amounts[resource], **labels)


def _add_positive(out: Families, of: Metric, amounts: Amounts, **labels: str) -> None:
    for resource in Resource:
        if amounts[resource] > 0:
            _add_amount(out, of, resource, amounts[resource], **labels)


def _add_pod(out: Families, pod: Outstanding, snapshot: Snapshot) -> None:
    labels, episode, seen = pod.ref.identity, pod.episode, pod.episode.seen
    initiator = seen.initiator or "unknown"
    out.add(metric.POD_INFO, 1, **labels, qos_class=seen.qos_class, initiator=initiator)
    out.add(metric.POD_REQUESTED_TIMESTAMP, episode.since, **labels)
    for interval in episode.intervals:
        out.add(
            metric.POD_STATE_TIMESTAMP,
            interval.since,
            **labels,
            state=interval.state,
            cause=interval.cause,
        )
    age, settled = snapshot.stuck(episode)
    for interval in settled:
        out.add(metric.POD_STUCK, age, **labels, state=interval.state, cause=interval.cause)
    _add_amounts(out, metric.POD_DESIRED_REQUESTS, pod.desired, **labels)
    _add_amounts(out, metric.POD_ALLOCATED_REQUESTS, pod.allocated, **labels)
    _add_amounts(out, metric.POD_ACTUAL_REQUESTS, pod.actual, **labels)
    _add_amounts(out, metric.POD_EFFECTIVE_REQUESTS, pod.effective, **labels)
    _add_amounts(out, metric.POD_REQUEST_GAP, pod.gap, **labels)
    _add_positive(out, metric.POD_SHORTFALL, pod.shortfall, **labels)
    for change in of_a_few_containers(episode.unapplied):
        metrics = _ACTUAL_AND_DESIRED[change.requirement]
        for of, value in zip(metrics, (change.old, change.new), strict=True):
            if change.container and value is not None:
                _add_amount(out, of, change.resource, value, **labels, container=change.container)


def _add_namespaces(out: Families, snapshot: Snapshot, shard: str) -> None:
    backlogs = snapshot.backlogs(by=lambda ref: ref.namespace)
    for namespace, requests in sorted(snapshot.namespaces.items()):
        labels, backlog = {"shard": shard, "namespace": namespace}, backlogs[namespace]
        for state in State:
            out.add(metric.PODS, backlog.states[state], **labels, state=state)
        out.add(metric.OUTSTANDING_PODS, backlog.pods, **labels)
        _add_amounts(out, metric.NAMESPACE_DESIRED_REQUESTS, requests.desired, **labels)
        _add_amounts(out, metric.NAMESPACE_ACTUAL_REQUESTS, requests.actual, **labels)
        effective = requests.effective(snapshot.formula)
        _add_amounts(out, metric.NAMESPACE_EFFECTIVE_REQUESTS, effective, **labels)
        _add_amounts(out, metric.NAMESPACE_REQUEST_GAP, backlog.over, **labels, direction="over")
        _add_amounts(out, metric.NAMESPACE_REQUEST_GAP, backlog.under, **labels, direction="under")
        _add_amounts(out, metric.NAMESPACE_UNMET_REQUESTS, backlog.unmet, **labels)
        _add_counters(out, snapshot.counts.namespaces.get(namespace) or NamespaceCounters(), labels)


def _add_counters(out: Families, counted: NamespaceCounters, labels: dict[str, str]) -> None:
    out.add(metric.STARTED, counted.started, **labels)
    for state, of in _BLOCKED.items():
        for cause in CAUSES[state]:
            out.add(of, counted.blocked[state, cause], **labels, cause=cause)
    for outcome in Outcome:
        out.add(metric.FINISHED, counted.finished[outcome], **labels, outcome=outcome)
    for result in Result:
        out.add(metric.OBJECTIVE, counted.results[result], **labels, result=result)
    for direction, amounts in zip(Direction, (counted.added, counted.given_back), strict=True):
        _add_amounts(out, metric.APPLIED_REQUESTS, amounts, **labels, direction=direction)
    out.add(metric.CONTAINER_RESTARTS, counted.restarts, **labels)
    for direction in Direction:
        out.add(metric.OOM_KILLS, counted.oom_kills[direction], **labels, direction=direction)


def _add_nodes(out: Families, snapshot: Snapshot, all_nodes: bool) -> None:
    backlogs = snapshot.backlogs(by=lambda ref: ref.node)
    for node in sorted({*backlogs, *(snapshot.nodes if all_nodes else ())} - {""}):
        _add_amounts(out, metric.NODE_UNMET_REQUESTS, backlogs[node].unmet, node=node)
        if info := snapshot.nodes.get(node):
            kubelet, runtime = info.kubelet_version, info.container_runtime
            out.add(
                metric.NODE_INFO, 1, node=node, kubelet_version=kubelet, container_runtime=runtime
            )
            if info.allocatable:
                _add_amounts(out, metric.NODE_ALLOCATABLE, info.allocatable, node=node)
        if headroom := snapshot.headroom(node):
            _add_amounts(out, metric.NODE_HEADROOM, headroom, node=node)
        _add_positive(out, metric.NODE_TO_FREE, snapshot.to_free(node) or NOTHING, node=node)


def _workload(pod: PodRef | Refusal) -> dict[str, str]:
    return {label: getattr(pod, label) for label in metric.WORKLOAD_LABELS}


def _add_aftermath(out: Families, counts: Counts, shard: str) -> None:
    for kill in counts.oom_kills:
        out.add(
            metric.CONTAINER_OOM_TIMESTAMP,
            kill.time,
            **kill.ref.identity,
            container=kill.event.container,
            direction=kill.event.direction,
        )
    for ref, count in counts.recent_resizes:
        out.add(metric.WORKLOAD_RECENT_RESIZES, count, shard=shard, **_workload(ref))
    for ending in counts.workload_endings:
        out.add(
            metric.WORKLOAD_FINISHED_TIMESTAMP,
            ending.time,
            shard=shard,
            **_workload(ending.ref),
            outcome=ending.event.outcome,
            state=ending.event.state,
            cause=ending.event.cause,
        )


def _add_refusals(
    out: Families, refusals: RefusalCounts, namespaces: Iterable[str], shard: str
) -> None:
    for namespace in sorted({*namespaces, *refusals.by_namespace}):
        counted = refusals.by_namespace.get(namespace) or Counter()
        for cause in RefusalCause:
            out.add(metric.REFUSED, counted[cause], shard=shard, namespace=namespace, cause=cause)
    for refusal in refusals.by_workload:
        out.add(
            metric.WORKLOAD_REFUSED_TIMESTAMP,
            refusal.time,
            shard=shard,
            **_workload(refusal),
            cause=refusal.cause,
            initiator=refusal.initiator,
        )


def _add_all_resizes(out: Families, counts: Counts, shard: str) -> None:
    for resource, requirement, direction in product(Resource, Requirement, Direction):
        out.add(
            metric.CHANGES,
            counts.changes[resource, requirement, direction],
            shard=shard,
            resource=resource,
            requirement=requirement,
            direction=direction,
        )
    for outcome, seen in counts.durations.items():
        out.add_histogram(metric.DURATION, seen, shard=shard, outcome=outcome)
    for state, seen in counts.state_durations.items():
        out.add_histogram(metric.STATE_DURATION, seen, shard=shard, state=state)
    for initiator, waits in counts.waits.items():
        for outcome, seen in waits.items():
            out.add_histogram(metric.WAIT, seen, shard=shard, initiator=initiator, outcome=outcome)


def _add_watches(out: Families, watches: list[WatchHealth], resource: str, shard: str) -> None:
    labels = {"shard": shard, "resource": resource}
    # A watch that never synced has no data that could be stale; watch_up tells of it.
    if contacts := [w.last_contact for w in watches if w.last_contact is not None]:
        out.add(metric.LAST_CONTACT, min(contacts), **labels)
    for watch in watches:
        out.add(metric.WATCH_UP, watch.up, **labels, watched_namespace=watch.namespace)
    out.add(metric.EVENTS, sum(watch.events for watch in watches), **labels)
    out.add(metric.RELISTS, sum(max(watch.lists - 1, 0) for watch in watches), **labels)
    for reason in Reason:
        errors = sum(watch.errors[reason] for watch in watches)
        out.add(metric.API_ERRORS, errors, **labels, reason=reason)
