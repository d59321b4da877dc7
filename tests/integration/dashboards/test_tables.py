"""The main table's transformations, run by @grafana/data on answers that are written out here."""

import pytest

from tests.grafana import dashboards
from tests.grafana.screen import DisplayError, display

WEB = {"namespace": "shop", "pod": "web-1", "workload_type": "deployment", "workload": "web"}
DB = {"namespace": "shop", "pod": "db-0", "workload_type": "statefulset", "workload": "db"}


def series(value, pod, **labels):
    labels = {**pod, "uid": f"uid-{pod['pod']}", "node": "n1", **labels}
    return {"metric": labels, "value": [1_700_000_000, str(value)]}


AGES = [
    series(42, DB, state="infeasible", cause="exceeds_node_memory"),
    series(7200, WEB, state="deferred", cause="insufficient_cpu"),
    series(7200, WEB, state="in_progress", cause="none"),
]
ANSWERS = {"A": AGES, "B": [series(1.5, WEB)], "C": [series(2**31, DB)]}
LINES = [
    "shop | web-1 | web | deployment | n1 | deferred | insufficient_cpu | 2 hours | 1.50 cores | -",
    "shop | web-1 | web | deployment | n1 | in_progress | none | 2 hours | 1.50 cores | -",
    "shop | db-0 | db | statefulset | n1 | infeasible | exceeds_node_memory | 42 s | - | 2 GiB",
]


@pytest.fixture
def table():
    return dashboards.panel(dashboards.build("overview"), "Outstanding resizes")


def show(table, answers):
    return display([(table, answers)])[table["title"]]


def test_each_state_of_a_pod_is_a_row_with_the_pods_shortfall(table):
    shown = show(table, ANSWERS)

    assert shown.lines == LINES
    assert " | ".join(shown.rows[0]) == (
        "Namespace | Pod | Workload | Kind | Node | State | Cause | Age | "
        "CPU shortfall | Memory shortfall"
    )
    assert shown.colors("State") == ["yellow", "blue", "orange"]


def test_rows_stay_apart_when_no_shortfall_is_known(table):
    shown = show(table, {"A": AGES, "B": [], "C": []})

    assert [(row["Pod"], row["Age"], row["CPU shortfall"]) for row in shown.rows] == [
        ("web-1", "2 hours", "-"),
        ("web-1", "2 hours", "-"),
        ("db-0", "42 s", "-"),
    ]


def test_age_changes_colour_at_five_minutes_and_at_an_hour(table):
    ages = [series(age, WEB | {"pod": f"web-{age}"}) for age in (3600, 3599, 300, 299)]

    shown = show(table, {"A": ages, "B": [], "C": []})

    assert shown.colors("Age") == ["red", "orange", "orange", "green"]


def test_names_stay_text_in_cells_and_links(table):
    odd = WEB | {"pod": "1e3", "workload": 'a"&var-cluster=b', "workload_type": "c#%26"}

    shown = show(table, {"A": [series(1, odd)], "B": [], "C": []})

    masked = odd | {"workload": "a??var-cluster?b", "workload_type": "c??26"}
    assert shown.lines[0].startswith("shop | 1e3 | a??var-cluster?b | c??26 |")
    assert shown.link(0, "Pod") == ("kube-resize-workload", masked)


def test_a_wrong_field_name_gives_other_rows(table):
    fields = table["transformations"][1]["options"]["renameByName"]
    fields["Value #B"], fields["Value #C"] = fields["Value #C"], fields["Value #B"]

    assert show(table, ANSWERS).lines[0].endswith("| 1.50 B | -")


def test_an_unknown_transformation_is_caught(table):
    table["transformations"][1]["id"] = "organise"

    with pytest.raises(DisplayError, match="unknown transformation organise"):
        show(table, ANSWERS)


def test_an_unknown_unit_is_caught(table):
    table["fieldConfig"]["overrides"][-1]["properties"][0] = {"id": "unit", "value": "byts"}

    with pytest.raises(DisplayError, match="unknown unit byts"):
        show(table, ANSWERS)


def test_a_pods_two_limit_gaps_share_a_row():
    table = dashboards.panel(dashboards.build("workload"), "Resizes that did not take effect")

    shown = show(table, {"A": [series(0.3, WEB)], "B": [series(2**30, WEB), series(2**20, DB)]})

    assert shown.lines == ["db-0 | n1 | - | 1 MiB", "web-1 | n1 | 0.300 cores | 1 GiB"]
    assert shown.colors("CPU limit short by") == [None, "red"]
