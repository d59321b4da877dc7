"""One node's pods, by name and in more detail than the informer keeps. Fetched only when asked."""

from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.decode import Decoder
from kube_resize_exporter.kube.errors import ApiError, Reason
from kube_resize_exporter.kube.informer import list_pages
from kube_resize_exporter.kube.schema import DetailedPod, Pod, Unreadable

DETAILED_PODS: Decoder[Pod] = Decoder(DetailedPod)


async def fetch_node_pods(client: Client, node: str) -> list[DetailedPod]:
    """Every pod of the node, for `report.plan.plan_for`. It changes no state, and never retries.

    Raises ApiError: without the right to list pods in all namespaces, for one.
    """
    pods = []
    collection = Collection("pods", field_selector=field_is("spec.nodeName", node))
    async for page in list_pages(client, collection, DETAILED_PODS, _give_up):
        for item in page.items or ():
            if isinstance(item, DetailedPod):
                pods.append(item)
            elif isinstance(item, Unreadable):
                message = f"pod {item.metadata.name} cannot be read: {item.reason}"
                raise ApiError(Reason.MALFORMED, message)
    return pods


def field_is(field: str, value: str) -> str:
    """A field selector, in which the value stays a value."""
    return f"{field}=" + "".join(f"\\{char}" if char in "\\,=" else char for char in value)


async def _give_up(error: ApiError) -> None:
    raise error
