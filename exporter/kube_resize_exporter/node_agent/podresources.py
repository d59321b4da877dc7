"""The two calls that we make to the kubelet's v1.PodResourcesLister."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import grpc
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

_DEADLINE_SECONDS = 5
_CHANNEL_OPTIONS = (
    ("grpc.default_authority", "localhost"),
    ("grpc.max_receive_message_length", 16 << 20),
    ("grpc.use_local_subchannel_pool", 1),  # Or a new channel inherits the last one's backoff.
    ("grpc.enable_http_proxy", 0),
)

# The fields that we read, by number, from k8s.io/kubelet/pkg/apis/podresources/v1/api.proto.
_MESSAGES = {
    "Memory": {1: "string memory_type", 2: "uint64 size"},
    "Allocatable": {2: "repeated int64 cpu_ids", 3: "repeated Memory memory"},
    "Container": {1: "string name", 3: "repeated int64 cpu_ids", 4: "repeated Memory memory"},
    "Pod": {
        1: "string name",
        2: "string namespace",
        3: "repeated Container containers",
        4: "repeated int64 cpu_ids",
        5: "repeated Memory memory",
    },
    "Pods": {1: "repeated Pod pod_resources"},
}


def _message_classes() -> dict[str, Any]:
    field_kind = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="podresources.proto", syntax="proto3")
    for message_name, fields in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for number, declaration in fields.items():
            *repeated, kind, name = declaration.split()
            label = field_kind.LABEL_REPEATED if repeated else field_kind.LABEL_OPTIONAL
            field = message.field.add(name=name, number=number, label=label)
            if kind in _MESSAGES:
                field.type_name = f".{kind}"
            else:
                field.type = field_kind.Type.Value(f"TYPE_{kind.upper()}")
    return message_factory.GetMessages([file])


_CLASSES = _message_classes()


class KubeletError(Exception):
    pass


async def ask_kubelet(socket: Path) -> tuple[Any, Any]:
    """The allocatable resources and the pods. Connects anew, as a restart replaces the socket."""
    try:
        socket.stat()  # noqa: ASYNC240
    except OSError as error:
        raise KubeletError(f"{error.strerror}: is the kubelet up, and this path mounted?") from None
    async with grpc.aio.insecure_channel(f"unix:{quote(str(socket))}", _CHANNEL_OPTIONS) as channel:
        allocatable = await _call(channel, "GetAllocatableResources", "Allocatable")
        pods = await _call(channel, "List", "Pods")
    return allocatable, pods.pod_resources


async def _call(channel: grpc.aio.Channel, method: str, answer: str) -> Any:
    call: Any = channel.unary_unary(f"/v1.PodResourcesLister/{method}")
    try:
        return _CLASSES[answer].FromString(await call(b"", timeout=_DEADLINE_SECONDS))
    except grpc.aio.AioRpcError as error:
        raise KubeletError(f"{error.code().name}: {error.details()}") from None
    except DecodeError:
        raise KubeletError(f"the answer to {method} is malformed") from None
