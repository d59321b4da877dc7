import yaml

from deploy.generate import schema
from tests.support.paths import ROOT


def test_each_refinement_names_a_value():
    values = yaml.safe_load((ROOT / "deploy/chart/values.yaml").read_text())
    for path in schema._REFINED:
        section = values
        for key in path.split("."):
            assert key in section, path
            section = section[key]


def test_a_refinement_applies_to_its_whole_path_only():
    properties = schema.of_values({"shards": 1, "other": {"shards": 1}})["properties"]
    assert properties["shards"] == {"type": "integer", "minimum": 1}
    assert properties["other"]["properties"]["shards"] == {"type": "integer"}
