"""An alert, and the Prometheus rule that it becomes in one installation."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kube_resize_alerts.layout import lay_out
from kube_resize_alerts.owner import UNOWNED, Owner
from kube_resize_alerts.tuning import Parameters, Tuning
from kube_resize_exporter.metrics.catalogue import Metric
from kube_resize_exporter.metrics.promql import Queries

# Where the runbooks are in the repository; each installation knows where it publishes them.
RUNBOOK_BASE_URL = "docs/runbooks"

Rule = dict[str, object]


@dataclass(frozen=True, kw_only=True)
class Installation:
    """What all rules share. Nothing here is parsed, so any text can be a placeholder."""

    queries: Queries = field(default_factory=Queries)
    labels: Mapping[str, str] = field(default_factory=dict)
    owner: Owner | None = None
    runbook_base_url: str = RUNBOOK_BASE_URL


class Alert(ABC):
    name: str
    summary: str
    defaults: Tuning
    metric: Metric
    # The labels that tell one such alert from another, besides the cluster's.
    about: tuple[str, ...] = ()

    @abstractmethod
    def expr(self, queries: Queries, parameters: Parameters) -> str: ...

    @abstractmethod
    def description(self, queries: Queries, parameters: Parameters) -> str: ...

    def source(self, queries: Queries, parameters: Parameters) -> str:
        """The series behind the alert, for as long as they can raise it."""
        return f"last_over_time({queries.select(self.metric)}[5m])"

    def exclusion(self, queries: Queries, parameters: Parameters, matchers: str) -> str:
        """A clause that drops the alerts which `matchers` describe."""
        excluded = self.source(queries.narrowed(matchers), parameters)
        return f"unless on ({queries.labels(*self.about)}) {excluded}"

    def labels(self, installation: Installation) -> dict[str, str]:
        labels = {name: v for name, v in installation.labels.items() if name not in self.about}
        if (owner := installation.owner) and "namespace" in self.about:
            unowned = labels.get(owner.label) or UNOWNED
            labels[owner.label] = owner.of(self.name, self.about, installation.queries, unowned)
        return labels

    def rule(
        self,
        installation: Installation,
        parameters: Parameters,
        labels: Mapping[str, str] = {},
        exclude: Sequence[str] = (),
    ) -> Rule:
        queries = installation.queries
        expr = self.expr(queries, parameters)
        if clauses := [self.exclusion(queries, parameters, matchers) for matchers in exclude]:
            expr = " ".join([f"({expr})", *clauses])
        # Older servers know no such key.
        hold = parameters["keepFiringFor"]
        return {
            "alert": self.name,
            "expr": lay_out(expr),
            "for": parameters["for"],
            **({} if hold == "0s" else {"keep_firing_for": hold}),
            "labels": {"severity": parameters["severity"], **self.labels(installation), **labels},
            "annotations": {
                "summary": self.summary,
                "description": self.description(queries, parameters),
                "runbook_url": f"{installation.runbook_base_url}/{self.name}.md",
            },
        }
