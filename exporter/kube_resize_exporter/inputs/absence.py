"""Says why a list is empty, so that a typing mistake never passes for good news."""

from collections.abc import Sequence

from kube_resize_exporter.cluster.scope import Scope
from kube_resize_exporter.errors import UserError
from kube_resize_exporter.kube.client import Client
from kube_resize_exporter.kube.errors import ApiError


async def check_namespace(client: Client, namespace: str) -> None:
    """Listing in a namespace that does not exist succeeds, so only asking for it tells."""
    if not namespace:
        return
    try:
        await client.get(f"/api/v1/namespaces/{namespace}")
    except ApiError as error:
        # A 403, or a proxy's own 404, says nothing either way.
        if f'namespaces "{namespace}" not found' in str(error):
            raise UserError(f"namespace {namespace} does not exist") from None


def no_such_pods(scope: Scope, names: Sequence[str]) -> UserError:
    which = f"pod {', '.join(names)}" if names else "running pod"
    matching = f" that matches {scope.selector.text}" if scope.selector else ""
    where = f" in namespace {', '.join(sorted(scope.namespaces))}" if scope.namespaces else ""
    return UserError(f"found no {which}{matching}{where}")
