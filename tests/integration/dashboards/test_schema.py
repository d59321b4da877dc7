import pytest

from tests.grafana import dashboards, schema


@pytest.mark.parametrize("version", schema.VERSIONS)
def test_the_dashboards_match_grafanas_types(version, tmp_path):
    assert schema.type_errors(map(dashboards.build, dashboards.NAMES), version, tmp_path) == ""


@pytest.mark.parametrize("version", schema.VERSIONS)
def test_planted_faults_are_type_errors(version, tmp_path):
    overview = dashboards.build("overview")
    stat = dashboards.panel(overview, "Stuck pods")
    graph = dashboards.panel(overview, "Resizes by outcome")
    table = dashboards.panel(overview, "Outstanding resizes")
    overview["sharedCrosshair"] = True
    stat["options"]["colourMode"] = "value"
    stat["maxDataPoint"] = 100
    graph["fieldConfig"]["defaults"]["custom"]["drawStyle"] = "lines"
    table["fieldConfig"]["overrides"][0]["properties"].append({"id": "custom.widht", "value": 1})

    errors = schema.type_errors([overview], version, tmp_path)

    for fault in ("sharedCrosshair", "colourMode", "maxDataPoint", "lines", "widht"):
        assert f'"{fault}"' in errors
