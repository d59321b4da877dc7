"""One node's pods, by name and in more detail than the informer keeps. Fetched only when asked."""

from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.collection import Collection
from kube_resize_exporter.kube.decode import DETAILED_PODS, NODES
from kube_resize_exporter.kube.errors import ApiError, Reason
from kube_resize_exporter.kube.informer import list_pages
from kube_resize_exporter.kube.schema import DetailedPod, Node, Unreadable


async def fetch_node_pods(client: Client, node: str) -> list[DetailedPod]:
    """Every pod of the node, for `report.plan.plan_for`. It changes no state, and never retries.

    Raises ApiError: without the right to list pods in all namespaces, for one.
    """
    pods = []
    async for page in list_pages(client, pods_on(node), DETAILED_PODS, _give_up):
        for item in page.items or ():
            if isinstance(item, DetailedPod):
                pods.append(item)
            elif isinstance(item, Unreadable):
                message = f"pod {item.metadata.name} cannot be read: {item.reason}"
                raise ApiError(Reason.MALFORMED, message)
    return pods


async def fetch_node(client: Client, name: str) -> Node | None:
    """By a list, which is the right that the exporter has. Raises ApiError."""
    collection = Collection("nodes").named(name)
    page = NODES.page(await client.get(collection.path, collection.query))
    return next((item for item in page.items or () if isinstance(item, Node)), None)


def pods_on(node: str) -> Collection:
    return Collection("pods").where("spec.nodeName", node)


async def _give_up(error: ApiError) -> None:
    raise error
