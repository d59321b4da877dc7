import pytest

from kube_resize_exporter.kube.schema import ResourceList
from kube_resize_exporter.resources.amounts import Amounts, Quantities
from kube_resize_exporter.vocabulary import RESOURCES, Resource


@pytest.mark.parametrize("struct", [ResourceList, Quantities, Amounts])
def test_every_resource_has_its_field_and_its_row(struct):
    assert struct.__struct_fields__ == tuple(RESOURCES) == tuple(Resource)


@pytest.mark.parametrize("struct", [Quantities, Amounts])
def test_another_resource_never_reads_as_memory(struct):
    with pytest.raises(AttributeError):
        struct(1, 2)["storage"]
