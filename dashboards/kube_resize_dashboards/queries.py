"""The shared PromQL, narrowed to the selected cluster, and what only dashboards ask of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import ClassVar, Self

from kube_resize_dashboards.style import VPA_DEFERRED_SECONDS
from kube_resize_exporter.metrics import catalogue
from kube_resize_exporter.metrics.catalogue import Metric
from kube_resize_exporter.metrics.promql import MAX_REPLICA_LAG_SECONDS, Match, Queries, Syntax
from kube_resize_exporter.vocabulary import Result, State

NODE_AGENT_SELECTOR = 'job="kube-resize-node-agent"'
OWNER_KEY = "team"
OWNER_KEY_SYNTAX = Syntax(
    r"([a-z0-9.-]+/)?[a-zA-Z0-9]([a-zA-Z0-9_.-]*[a-zA-Z0-9])?", "the key of a Kubernetes label"
)

RANGE = "$__range"
STEP = "$__rate_interval"
_INTERVAL = "$__interval"

Where = Mapping[str, str | Match]


class Health(IntEnum):
    """How far the exporter's data can be trusted. The worst that applies is shown."""

    CURRENT = 0
    PODS_OMITTED = 1
    WATCH_FAILING = 2
    STALE = 3
    SHARD_MISSING = 4
    MISSING = 5


@dataclass(frozen=True, kw_only=True)
class PanelQueries(Queries):
    node_agent_selector: str = NODE_AGENT_SELECTOR
    owner_label: str = catalogue.label_name(OWNER_KEY)
    for_tenant: ClassVar[bool] = False

    def in_selected_cluster(self) -> Self:
        # Without a cluster label the variable is empty, which matches series that lack the label.
        cluster = f'{self.cluster_label}="$cluster"'
        return replace(
            self,
            job_selector=f"{self.job_selector}, {cluster}",
            apiserver_selector=f"{self.apiserver_selector}, {cluster}",
            node_agent_selector=f"{self.node_agent_selector}, {cluster}",
        )

    def presence(self) -> str:
        """Series that tell which clusters there are, even while an exporter is down."""
        return f"up{{{self.job_selector}}}"

    def now(self, metric: Metric, /, **where: str | Match) -> str:
        """A gauge's series, each once, from the replicas that are up to date."""
        return self.distinct(metric, self.current(self.select(metric, **where)))

    def sum_now(self, metric: Metric, /, *by: str, **where: str | Match) -> str:
        """A gauge's sum. There is none while a shard is missing, as it would be too low."""
        total = self.total(metric, self.current(self.select(metric, **where)), *by)
        return f"({total} unless on ({self.labels()}) ({self.lacks_a_shard()}))"

    def count(self, counter: Metric, /, *by: str, **where: str | Match) -> str:
        """Events in the dashboard's time range, rounded because increase() extrapolates."""
        increase = f"round(increase({self.select(counter, **where)}[{RANGE}]))"
        return self.total(counter, increase, *by)

    def amount(self, counter: Metric, /, *by: str, **where: str | Match) -> str:
        """Growth that cannot be rounded, so it is extrapolated only where the counter restarted."""
        series = self.select(counter, **where)
        exact = f"{series} - {series} offset {RANGE} unless resets({series}[{RANGE}]) > 0"
        return self.total(counter, f"{exact} or increase({series}[{RANGE}])", *by)

    def sporadic(self, histogram: Metric, suffix: str, /, *by: str, **where: str | Match) -> str:
        """Observations in the time range, of series that expire and return with their first.

        increase() would miss each of those, so this adds up what every interval brought.
        """
        now = f"last_over_time({self.select(histogram, suffix, **where)}[{STEP}])"
        before, scraped = (
            f"last_over_time({series}[{STEP}] offset {_INTERVAL})"
            for series in (
                self.select(histogram, suffix, **where),
                self.select(catalogue.TOTAL_SHARDS),
            )
        )
        # `1 *` drops the metric's name, as the difference does, so that both make one series.
        brought = f"{now} - {before} >= 0 or 1 * {now} and on ({self.labels('instance')}) {scraped}"
        le = ["le"] if suffix == "_bucket" else []
        each = self.distinct(histogram, f"sum_over_time(({brought})[{RANGE}:{_INTERVAL}])", *le)
        return f"sum by ({self.labels(*by, *le)}) ({each})"

    def per_minute(self, counter: Metric, /, *by: str, **where: str | Match) -> str:
        return "60 * " + self.total(counter, f"rate({self.select(counter, **where)}[{STEP}])", *by)

    def quantile(
        self, share: float, histogram: Metric, window: str, /, *by: str, **where: str | Match
    ) -> str:
        """NaN if nothing was observed in the window."""
        rate = f"rate({self.select(histogram, '_bucket', **where)}[{window}])"
        buckets = f"sum by ({self.labels(*by, 'le')}) ({self.distinct(histogram, rate, 'le')})"
        return f"histogram_quantile({share}, {buckets})"

    def last_time(self, timestamp: Metric, /, *by: str, **where: str | Match) -> str:
        """The newest value of a timestamp within the time range, in Grafana's milliseconds."""
        selected = self.select(timestamp, **where)
        newest = f"max by ({self.labels(*by)}) (max_over_time({selected}[{RANGE}]))"
        # The exporter keeps these for an hour, so a series in the range may tell of an older event.
        return f"1000 * ({newest} > time() - ${{__range_s}})"

    def waiting_over(self, seconds: int, /, **where: str | Match) -> str:
        return f"{self.age(**where)} > {seconds}"

    def stuck_pods(self, **where: str | Match) -> str:
        failed = " or ".join(
            self.select(catalogue.POD_STATE_TIMESTAMP, state=state, **where)
            for state in (State.INFEASIBLE, State.ERROR)
        )
        stuck = f"{self.waiting_over(VPA_DEFERRED_SECONDS, **where)} or {self.age(failed, **where)}"
        return self.or_zero(f"count by ({self.labels()}) ({stuck})")

    def oldest_age(self, **where: str | Match) -> str:
        return self.or_zero(f"max by ({self.labels()}) ({self.age(**where)})")

    def objective(self) -> str:
        return f"max by ({self.labels()}) ({self.select(catalogue.OBJECTIVE_SECONDS)})"

    def share_met(self, **where: str | Match) -> str:
        """NaN if no wait was judged in the time range."""
        met = self.count(catalogue.OBJECTIVE, result=Result.MET, **where)
        return f"{met} / {self.count(catalogue.OBJECTIVE, **where)}"

    def last_contact(self) -> str:
        """Of each shard's most current replica."""
        contact = self.select(catalogue.LAST_CONTACT, resource="pods")
        return self.distinct(catalogue.LAST_CONTACT, contact)

    def lacks_a_shard(self) -> str:
        return f"{self.missing_shards()} > 0"

    def conditions(self) -> dict[Health, str]:
        """The worst first. One sound replica of each shard is enough."""
        contact = self.last_contact()
        return {
            Health.SHARD_MISSING: self.lacks_a_shard(),
            Health.STALE: f"time() - {contact} > {MAX_REPLICA_LAG_SECONDS}",
            Health.WATCH_FAILING: f"{self.now(catalogue.WATCH_UP, resource='pods')} == 0",
            Health.PODS_OMITTED: f"{self.now(catalogue.OMITTED_PODS)} > 0",
            Health.CURRENT: contact,
        }

    def health(self) -> str:
        """A `Health`, or nothing without an exporter."""
        return " or ".join(
            f"{health.value} * group by ({self.labels()}) ({condition})"
            for health, condition in self.conditions().items()
        )

    def or_zero(self, expr: str) -> str:
        """Zero for an empty answer, but only if the exporter would have shown what there is."""
        return f"{expr} or ({self.health()}) == {Health.CURRENT.value}"

    def refused(self, *by: str, **where: str | Match) -> str:
        """Audited refusals in the time range. Each reached one process, so replicas add up."""
        always_served = catalogue.OUTSTANDING_PODS if self.for_tenant else catalogue.TOTAL_SHARDS
        scraped = f"{self.select(always_served)} offset {RANGE}"
        counts = self._from_birth(self.select(catalogue.REFUSED, **where), scraped)
        return f"sum by ({self.labels(*by)}) ({counts})"

    def refused_by_code(self) -> str:
        """Refusals by the API server's own count; nothing if it is not scraped."""
        up = f"up{{{self.apiserver_selector}}}"
        counts = self._from_birth(self.refused_resizes(), f"{up} offset {RANGE} == 1")
        scraped = f"group by ({self.labels()}) ({up} == 1)"
        none = f'label_replace(0 * {scraped}, "code", "403 or 422", "", "")'
        return f"sum by ({self.labels('code')}) ({counts}) or on ({self.labels()}) {none}"

    def _from_birth(self, counter: str, scraped: str) -> str:
        """The increase of series that may appear with their first event, which increase() misses.

        Only of a target that was `scraped` as the range began do we know that a series is new.
        """
        new = (
            f"(max_over_time({counter}[{RANGE}]) unless {counter} offset {RANGE} "
            f"unless resets({counter}[{RANGE}]) > 0) and on ({self.labels('instance')}) {scraped}"
        )
        return f"{new} or round(increase({counter}[{RANGE}]))"
