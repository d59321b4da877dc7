"""Reads a scrape the way a test wants to: by short name and a few labels."""

from prometheus_client.parser import text_string_to_metric_families

from kube_resize_exporter.metrics.catalogue import PREFIX


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [
            sample._replace(name=sample.name.removeprefix(PREFIX))
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        ]

    def select(self, name, **labels):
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
        values = {sample.labels[label] for sample in self.select(name, **labels)}
        sums = {value: self.total(name, **labels, **{label: value}) for value in values}
        return {value: total for value, total in sums.items() if total}
