"""The example configuration, in a real Alertmanager."""

import subprocess

from tests.support.alertmanager import EXAMPLE, run_alertmanager
from tests.support.process import eventually
from tests.support.tools import require


def alert(name, details="Details.", **labels):
    texts = {"summary": f"{name} happened.", "description": details, "runbook_url": f"{name}.md"}
    return {"labels": {"alertname": name, **labels}, "annotations": texts}


def test_amtool_accepts_the_example():
    check = [require("amtool"), "check-config", EXAMPLE / "alertmanager.yaml"]
    assert "1 templates\n  SUCCESS" in subprocess.check_output(check, text=True)


def test_each_workload_gets_one_short_message(tmp_path):
    web = {"namespace": "shop", "workload": "web"}
    with run_alertmanager(tmp_path) as alertmanager:
        alertmanager.post(
            [
                *(alert("Deferred", cluster="eu", pod=f"web-{n}", **web) for n in range(7)),
                alert("Deferred", cluster="us", pod="web-0", **web),
                alert("Failing", cluster="us", pod="web-1", **web),
                alert("Deferred", cluster="eu", namespace="shop", workload="db", pod="db-0"),
                alert("Held", cluster="eu", namespace="shop"),
                alert("Down"),
                alert("Rejected"),
                alert("KubeResizeObjectiveFastBurn", cluster="eu"),
                alert("KubeResizeObjectiveSlowBurn", cluster="eu"),
                alert("Refused", "By <!here>.", namespace="<a>", workload="<b>"),
            ]
        )
        slack = alertmanager.receiver.slack
        eventually(lambda: len(slack) >= 8)

    def text(name):
        return f"{name}: Details.\nRunbook: {name}.md\n"

    assert {message["title"]: message["text"] for message in slack} == {
        "[FIRING:7] eu: shop/web: Deferred happened.": text("Deferred") * 5
        + "These are 5 of 7 firing alerts.\n",
        "[FIRING:2] us: shop/web: Pod resizes need attention.": text("Deferred") + text("Failing"),
        "[FIRING:1] eu: shop/db: Deferred happened.": text("Deferred"),
        "[FIRING:1] eu: shop: Held happened.": text("Held"),
        "[FIRING:1] Down happened.": text("Down"),
        "[FIRING:1] Rejected happened.": text("Rejected"),
        "[FIRING:1] eu: KubeResizeObjectiveFastBurn happened.": text("KubeResizeObjectiveFastBurn"),
        "[FIRING:1] [a>/[b>: Refused happened.": "Refused: By [!here>.\nRunbook: Refused.md\n",
    }
