"""An alert, and the Prometheus rule that it becomes in one installation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from kube_resize_alerts.layout import lay_out
from kube_resize_alerts.tuning import Knobs, Tuning
from kube_resize_exporter.metrics.promql import Queries

# Where the runbooks are in the repository; each installation knows where it publishes them.
RUNBOOK_BASE_URL = "docs/runbooks"

Rule = dict[str, object]


@dataclass(frozen=True, kw_only=True)
class Installation:
    """What all rules share. Nothing here is parsed, so any text can be a placeholder."""

    queries: Queries = field(default_factory=Queries)
    labels: Mapping[str, str] = field(default_factory=dict)
    runbook_base_url: str = RUNBOOK_BASE_URL


class Alert(ABC):
    name: str
    summary: str
    defaults: Tuning

    @abstractmethod
    def expr(self, queries: Queries, knobs: Knobs) -> str: ...

    @abstractmethod
    def description(self, queries: Queries, knobs: Knobs) -> str: ...

    def rule(self, installation: Installation, knobs: Knobs) -> Rule:
        return {
            "alert": self.name,
            "expr": lay_out(self.expr(installation.queries, knobs)),
            "for": knobs["for"],
            "keep_firing_for": knobs["keepFiringFor"],
            "labels": {"severity": knobs["severity"], **installation.labels},
            "annotations": {
                "summary": self.summary,
                "description": self.description(installation.queries, knobs),
                "runbook_url": f"{installation.runbook_base_url}/{self.name}.md",
            },
        }
