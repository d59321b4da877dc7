"""Samples with the labels `resource` and `unit`."""

from kube_resize_exporter.metrics.catalogue import Metric
from kube_resize_exporter.metrics.samples import Samples
from kube_resize_exporter.resources.amounts import Amounts
from kube_resize_exporter.resources.quantity import in_units
from kube_resize_exporter.vocabulary import RESOURCES, Resource


def add_amount(out: Samples, of: Metric, resource: Resource, value: int, **labels: str) -> None:
    unit = RESOURCES[resource].unit
    out.add(of, in_units(resource, value), **labels, resource=resource, unit=unit)


def add_amounts(out: Samples, of: Metric, amounts: Amounts, **labels: str) -> None:
    for resource in RESOURCES:
        add_amount(out, of, resource, amounts[resource], **labels)


def add_positive(out: Samples, of: Metric, amounts: Amounts, **labels: str) -> None:
    for resource in RESOURCES:
        if amounts[resource] > 0:
            add_amount(out, of, resource, amounts[resource], **labels)
