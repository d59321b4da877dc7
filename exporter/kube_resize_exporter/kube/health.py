"""What an informer reports about itself."""

from dataclasses import dataclass, field

from kube_resize_exporter.kube.errors import Reason


@dataclass
class WatchHealth:
    resource: str
    namespace: str = ""
    up: bool = False
    last_contact: float | None = None
    last_error: Reason | None = None
    lists: int = 0
    events: int = 0
    errors: dict[Reason, int] = field(default_factory=lambda: dict.fromkeys(Reason, 0))

    @property
    def synced(self) -> bool:
        return self.lists > 0
