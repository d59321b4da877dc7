"""Objects that cannot be read. Each is reported once, not on every event."""

from collections.abc import Callable, Sequence

from kube_resize_exporter.kube.schema import Unreadable


class Skipped(dict[str, Unreadable]):
    def __init__(self, report: Callable[[Unreadable], None]) -> None:
        self._report = report

    def add(self, item: Unreadable) -> None:
        if item.metadata.key not in self:
            self._report(item)
        if item.metadata.name:
            self[item.metadata.key] = item

    def replace(self, items: Sequence[Unreadable], namespace: str = "") -> None:
        """Takes all that a list of the namespace, or of the cluster, could not read."""
        for item in items:
            self.add(item)
        for key in self.keys() - {item.metadata.key for item in items}:
            if namespace in ("", self[key].metadata.namespace):
                del self[key]
