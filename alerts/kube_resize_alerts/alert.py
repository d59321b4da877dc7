"""An alert, and the Prometheus rule that it becomes in one installation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field

from kube_resize_alerts.layout import lay_out
from kube_resize_alerts.tuning import Parameters, Tuning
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
    def expr(self, queries: Queries, parameters: Parameters) -> str: ...

    @abstractmethod
    def description(self, queries: Queries, parameters: Parameters) -> str: ...

    def rule(self, installation: Installation, parameters: Parameters) -> Rule:
        return {
            "alert": self.name,
            "expr": lay_out(self.expr(installation.queries, parameters)),
            "for": parameters["for"],
            "keep_firing_for": parameters["keepFiringFor"],
            "labels": {"severity": parameters["severity"], **installation.labels},
            "annotations": {
                "summary": self.summary,
                "description": self.description(installation.queries, parameters),
                "runbook_url": f"{installation.runbook_base_url}/{self.name}.md",
            },
        }
