"""Fills catalogue metrics with samples, checking every label by name."""

from collections.abc import Iterable, Mapping
from itertools import accumulate

from prometheus_client import Metric as Family
from prometheus_client.utils import floatToGoString

from kube_resize_exporter.cluster.counters import Histogram
from kube_resize_exporter.kube.schema import Labels
from kube_resize_exporter.metrics.catalogue import Metric, Section, label_name
from kube_resize_exporter.vocabulary import BUCKETS


class Families:
    """A prometheus-client collector of the samples added to it."""

    def __init__(self, sections: Iterable[Section]) -> None:
        self._families = {
            metric.name: Family(metric.name.removesuffix("_total"), metric.help, metric.type)
            for section in sections
            for metric in section.metrics
        }

    def add(self, metric: Metric, value: float, /, **labels: str) -> None:
        self._family(metric, labels).add_sample(metric.name, labels, value)

    def add_object_labels(self, metric: Metric, carried: Labels, /, **labels: str) -> None:
        named = {label_name(key): value for key, value in carried}
        self._family(metric, labels).add_sample(metric.name, labels | named, 1)

    def add_histogram(self, metric: Metric, seen: Histogram, /, **labels: str) -> None:
        family, (counts, total) = self._family(metric, labels), seen
        for bound, count in zip((*BUCKETS, float("inf")), accumulate(counts), strict=True):
            le = floatToGoString(bound)  # type: ignore[no-untyped-call]
            family.add_sample(f"{metric.name}_bucket", {**labels, "le": le}, count)
        family.add_sample(f"{metric.name}_count", labels, sum(counts))
        family.add_sample(f"{metric.name}_sum", labels, total)

    def collect(self) -> list[Family]:
        return [family for family in self._families.values() if family.samples]

    def _family(self, metric: Metric, labels: Mapping[str, str]) -> Family:
        if labels.keys() != set(metric.labels):
            raise ValueError(f"{metric.name} takes {metric.labels}, not {tuple(labels)}")
        return self._families[metric.name]
