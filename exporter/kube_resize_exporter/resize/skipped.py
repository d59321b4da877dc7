"""Objects that could not be read: each is counted and reported once, not on every event."""

from collections.abc import Callable, Container

from kube_resize_exporter.kube.schema import Unreadable


class Skipped:
    def __init__(self, report: Callable[[Unreadable], None]) -> None:
        self.count = 0
        self.current: dict[str, Unreadable] = {}
        self._report = report

    def add(self, item: Unreadable) -> None:
        key = item.metadata.key
        if key not in self.current:
            self.count += 1
            self._report(item)
        if item.metadata.name:
            self.current[key] = item

    def discard(self, key: str) -> None:
        self.current.pop(key, None)

    def keep_only(self, keys: Container[str], namespace: str = "") -> None:
        """Forgets those of the namespace, or of all, that a list did not find unreadable."""
        for key, item in list(self.current.items()):
            if key not in keys and namespace in ("", item.metadata.namespace):
                del self.current[key]
