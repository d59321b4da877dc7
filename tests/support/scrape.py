"""Reads a scrape the way a test wants to: by short name and a few labels."""

from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from kube_resize_exporter.metrics.catalogue import METRICS, PREFIX

_PARTS = {"histogram": {"_bucket": {"le"}, "_count": set(), "_sum": set()}}
_LABELS = {
    metric.name.removeprefix(PREFIX) + suffix: {*metric.labels, *more}
    for metric in METRICS
    for suffix, more in _PARTS.get(metric.type, {"": ()}).items()
}


def _check(name, *labels):
    """Or a misspelt check for absence could never fail. No AssertionError, which is retried."""
    if name not in _LABELS:
        raise LookupError(f"the catalogue has no metric {name}")
    carried = {label for label in labels if name.endswith("_labels") and label.startswith("label_")}
    if unknown := set(labels) - _LABELS[name] - carried:
        raise LookupError(f"{name} has no label {min(unknown)}")


class Scrape:
    def __init__(self, source):
        """From text, or from a collector, which spares a test the slow encoder and parser."""
        self._source = source
        is_text = isinstance(source, str)
        self.samples = [
            Sample(sample.name.removeprefix(PREFIX), sample.labels, sample.value)
            for family in (text_string_to_metric_families(source) if is_text else source.collect())
            for sample in family.samples
        ]

    @property
    def text(self):
        source = self._source
        return source if isinstance(source, str) else generate_latest(source).decode()

    def select(self, name, **labels):
        _check(name, *labels)
        return [s for s in self.samples if s.name == name and labels.items() <= s.labels.items()]

    def value(self, name, **labels):
        """The value of the one matching series, or None if there is none."""
        found = self.select(name, **labels)
        assert len(found) <= 1, found
        return found[0].value if found else None

    def total(self, name, **labels):
        return sum(sample.value for sample in self.select(name, **labels))

    def by(self, label, name, **labels):
        """The sums by one label, leaving out zeros."""
        _check(name, label)
        values = {sample.labels[label] for sample in self.select(name, **labels)}
        sums = {value: self.total(name, **labels, **{label: value}) for value in values}
        return {value: total for value, total in sums.items() if total}
