"""The slice of the Kubernetes API that we decode. Every other field is skipped unparsed."""

from collections.abc import Iterable
from datetime import datetime
from typing import Annotated

import msgspec

# The API server writes strings, but a hand-written file may hold bare numbers.
Quantity = str | int | float | None
Labels = tuple[tuple[str, str], ...]


class _Fields(msgspec.Struct, rename="camel", frozen=True, gc=False, omit_defaults=True):
    pass


class ResourceList(_Fields, frozen=True):
    cpu: Quantity = None
    memory: Quantity = None


class ResourceRequirements(_Fields, frozen=True):
    requests: ResourceList | None = None
    limits: ResourceList | None = None


class OwnerReference(_Fields, frozen=True):
    kind: str
    name: str
    controller: bool | None = None


class ManagedFieldsEntry(_Fields, frozen=True):
    manager: str | None = None
    subresource: str | None = None
    time: str | None = None


class Annotations(_Fields, frozen=True):
    mirror: str | None = msgspec.field(default=None, name="kubernetes.io/config.mirror")


class Metadata(_Fields, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int | None = None
    deletion_timestamp: str | None = None
    labels: dict[str, str] | None = None
    annotations: Annotations | None = None
    owner_references: list[OwnerReference] | None = None
    managed_fields: list[ManagedFieldsEntry] | None = None

    @property
    def key(self) -> str:
        """The UID, because names are reused. Only a hand-written file lacks one."""
        return self.uid or f"{self.namespace}/{self.name}"

    @property
    def is_mirror(self) -> bool:
        """Its spec went through admission, and the static pod that really runs did not."""
        return self.annotations is not None and self.annotations.mirror is not None

    def chosen_labels(self, keys: Iterable[str]) -> Labels:
        return tuple((key, value) for key in keys if (value := (self.labels or {}).get(key)))


class Container(_Fields, frozen=True):
    name: str
    resources: ResourceRequirements | None = None
    restart_policy: str | None = None


class PodSpec(_Fields, frozen=True):
    node_name: str | None = None
    containers: list[Container] | None = None
    init_containers: list[Container] | None = None
    restart_policy: str | None = None
    overhead: ResourceList | None = None
    resources: ResourceRequirements | None = None


class PodCondition(_Fields, frozen=True):
    type: str
    status: str | None = None
    reason: str | None = None
    message: str | None = None
    last_transition_time: str | None = None
    observed_generation: int | None = None


class Termination(_Fields, frozen=True):
    reason: str | None = None
    finished_at: str | None = None
    container_id: str | None = msgspec.field(default=None, name="containerID")


class Waiting(_Fields, frozen=True):
    reason: str | None = None


class ContainerState(_Fields, frozen=True):
    waiting: Waiting | None = None
    terminated: Termination | None = None


class ContainerStatus(_Fields, frozen=True):
    name: str
    restart_count: Annotated[int, msgspec.Meta(ge=0, lt=2**31)] = 0
    state: ContainerState | None = None
    last_state: ContainerState | None = None
    allocated_resources: ResourceList | None = None
    resources: ResourceRequirements | None = None

    @property
    def stopped(self) -> str | None:
        """Why the container is not running, if it is not."""
        state = self.state and (self.state.terminated or self.state.waiting)
        return (state.reason or "Unknown") if state else None


class PodStatus(_Fields, frozen=True):
    phase: str | None = None
    reason: str | None = None
    resize: str | None = None
    qos_class: str | None = None
    observed_generation: int | None = None
    conditions: list[PodCondition] | None = None
    container_statuses: list[ContainerStatus] | None = None
    init_container_statuses: list[ContainerStatus] | None = None
    allocated_resources: ResourceList | None = None
    resources: ResourceRequirements | None = None

    @property
    def all_containers(self) -> list[ContainerStatus]:
        return (self.init_container_statuses or []) + (self.container_statuses or [])


class Pod(_Fields, frozen=True):
    metadata: Metadata
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def node_name(self) -> str:
        return self.spec.node_name or ""


class ResizePolicy(_Fields, frozen=True):
    resource_name: str
    restart_policy: str | None = None


class DetailedContainer(Container, frozen=True):
    resize_policy: list[ResizePolicy] | None = None


class Taint(_Fields, frozen=True):
    key: str | None = None
    value: str | None = None
    effect: str | None = None


class Toleration(Taint, frozen=True):
    operator: str | None = None

    def allows(self, taint: Taint) -> bool:
        return (
            self.effect in (None, taint.effect)
            and self.key in (None, taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class DetailedPodSpec(PodSpec, frozen=True):
    containers: list[DetailedContainer] | None = None  # type: ignore[assignment]
    init_containers: list[DetailedContainer] | None = None  # type: ignore[assignment]
    priority: int | None = None
    tolerations: list[Toleration] | None = None


class DetailedPod(Pod, frozen=True):
    """With the fields that only a plan or a prediction needs, which no watch pays for."""

    spec: DetailedPodSpec = DetailedPodSpec()

    @property
    def is_critical(self) -> bool:
        """As the kubelet has it: a mirror pod, or one of the two system priority classes."""
        return self.metadata.is_mirror or (self.spec.priority or 0) >= 2_000_000_000


class NodeSystemInfo(_Fields, frozen=True):
    kubelet_version: str = ""
    container_runtime_version: str = ""


class NodeCondition(_Fields, frozen=True):
    type: str
    status: str | None = None


class NodeSpec(_Fields, frozen=True):
    unschedulable: bool | None = None
    taints: list[Taint] | None = None


class NodeStatus(_Fields, frozen=True):
    conditions: list[NodeCondition] | None = None
    capacity: ResourceList | None = None
    allocatable: ResourceList | None = None
    node_info: NodeSystemInfo = NodeSystemInfo()


class Node(_Fields, frozen=True):
    metadata: Metadata
    status: NodeStatus = NodeStatus()
    spec: NodeSpec = NodeSpec()


class Namespace(_Fields, frozen=True):
    metadata: Metadata


class Unreadable(_Fields, frozen=True):
    """An object that does not fit its schema, with as much of its identity as could be read."""

    reason: str
    metadata: Metadata = Metadata()
    node_name: str = ""


class StatusDetails(_Fields, frozen=True):
    retry_after_seconds: int = 0


class Status(_Fields, frozen=True):
    code: int = 0
    message: str = ""
    details: StatusDetails | None = None


class AuditTarget(_Fields, frozen=True):
    api_group: str = ""
    resource: str = ""
    subresource: str = ""
    namespace: str = ""
    name: str = ""


class AuditAnnotations(_Fields, frozen=True):
    decision: str = msgspec.field(default="", name="authorization.k8s.io/decision")


class AuditEvent(_Fields, frozen=True):
    """Who sent the request, and its body, are never decoded."""

    audit_id: str = msgspec.field(default="", name="auditID")
    stage: str = ""
    verb: str = ""
    request_uri: str = msgspec.field(default="", name="requestURI")
    user_agent: str = ""
    object_ref: AuditTarget | None = None
    response_status: Status | None = None
    stage_timestamp: str | None = None
    annotations: AuditAnnotations | None = None


def parse_time(text: str | None) -> float | None:
    """Seconds since the epoch. None unless `text` is a plausible RFC 3339 time."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return moment.timestamp() if moment.tzinfo and 1970 <= moment.year < 9999 else None
