"""Describes what exporters show minute by minute, and has promtool run the rules over it."""

import json
import math
import subprocess

import yaml

from kube_resize_alerts import output, settings
from kube_resize_exporter.metrics import catalogue
from tests.support.tools import require

WEB = {"namespace": "shop", "workload_type": "deployment", "workload": "web"}
POD = WEB | {"pod": "web-1", "uid": "uid-1", "node": "node-a"}
ALWAYS = range(10**6)


def since(minute):
    return ALWAYS[minute:]


def _series_name(labels):
    return (
        "{"
        + ", ".join(
            f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in labels.items()
        )
        + "}"
    )


class Timeline:
    """All the rules run, and every minute is checked: an alert not expected is a failure."""

    def __init__(self, minutes=40):
        self.minutes = minutes
        self.settings = {}
        self.series = []
        self.expected = []
        self.descriptions = []

    def add(self, labels, value):
        """A series whose `value(minute)` is None while it is not served."""
        self.series.append((labels, value))

    def exporter(self, name="exporter-0", **options):
        return Exporter(self, name, **options)

    def count_requests(self, total, **labels):
        """The API server's count of requests; by default, of resizes that it refused."""
        series = {"__name__": "apiserver_request_total", "job": "apiserver", "namespace": "default"}
        request = {"resource": "pods", "subresource": "resize", "verb": "PATCH", "code": "403"}
        self.add(series | request | labels, total)

    def expect(self, alert, during, labels, severity="warning"):
        self.expected.append((during, {"alertname": alert, "severity": severity, **labels}))

    def expect_description(self, minute, text):
        """The description of the alert last expected."""
        self.descriptions.append((minute, self.expected[-1][1], text))

    def check(self, directory):
        rules = settings.parse(self.settings).rules()
        (directory / "rules.yaml").write_text(output.rule_file(rules))
        annotations = {rule["alert"]: rule["annotations"] for rule in rules}
        test = {
            "interval": "1m",
            "input_series": [
                {"series": _series_name(labels), "values": self._samples(value)}
                for labels, value in self.series
            ],
            "promql_expr_test": [self._firing(minute) for minute in range(self.minutes)],
            "alert_rule_test": [
                {
                    "eval_time": f"{minute}m",
                    "alertname": labels["alertname"],
                    "exp_alerts": [
                        {
                            "exp_labels": labels,
                            "exp_annotations": annotations[labels["alertname"]]
                            | {"description": text},
                        }
                    ],
                }
                for minute, labels, text in self.descriptions
            ],
        }
        suite = {"rule_files": ["rules.yaml"], "evaluation_interval": "1m", "tests": [test]}
        (directory / "test.yaml").write_text(yaml.safe_dump(suite))
        command = [require("promtool"), "test", "rules", directory / "test.yaml"]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    def _samples(self, value):
        return " ".join("stale" if v is None else str(v) for v in map(value, range(self.minutes)))

    def _firing(self, minute):
        state = {"__name__": "ALERTS", "alertstate": "firing"}
        return {
            "expr": _series_name(state),
            "eval_time": f"{minute}m",
            "exp_samples": [
                {"labels": _series_name(state | labels), "value": 1}
                for during, labels in self.expected
                if minute in during
            ],
        }


class Exporter:
    """One replica, scraped with `honor_labels` and the target labels that the operator adds.

    From the minute `frozen`, it goes on serving what it knew then.
    """

    def __init__(self, timeline, name, shard=0, shards=1, down=(), frozen=math.inf, **target):
        self.timeline = timeline
        self.shard = str(shard)
        self.down = down
        self.frozen = frozen
        own = {"namespace": "monitoring", "pod": name, "container": "exporter"}
        self.target = {"job": "kube-resize-exporter", "instance": name, **own, **target}
        timeline.add({"__name__": "up", **self.target}, lambda minute: int(minute not in down))
        self.serve(catalogue.LAST_CONTACT, lambda minute: minute * 60, resource="pods")
        self.serve(catalogue.TOTAL_SHARDS, shards)

    def serve(self, metric, value, during=ALWAYS, **labels):
        if "shard" in metric.labels:
            labels["shard"] = self.shard
        assert labels.keys() == set(metric.labels)

        def sample(minute):
            known = min(minute, self.frozen)
            if minute in self.down or known not in during:
                return None
            return value(known) if callable(value) else value

        self.timeline.add({"__name__": metric.name, **self.target, **labels}, sample)

    def resize(self, *stays, requested=0, pod=POD):
        """Each stay is (state, cause, minutes); a state that goes on keeps its time of entry."""

        def stay_at(minute):
            return next((stay[:2] for stay in stays if minute in stay[2]), (None, None))

        def entered(minute):
            while minute and stay_at(minute - 1)[0] == stay_at(minute)[0]:
                minute -= 1
            return minute * 60 if minute else min(requested, 0) * 60

        def minutes_of(*wanted):
            return [m for m in range(self.timeline.minutes) if stay_at(m) in wanted]

        kinds = {stay[:2] for stay in stays}
        self.serve(catalogue.POD_REQUESTED_TIMESTAMP, requested * 60, minutes_of(*kinds), **pod)
        for state, cause in kinds:
            during = minutes_of((state, cause))
            self.serve(
                catalogue.POD_STATE_TIMESTAMP, entered, during, **pod, state=state, cause=cause
            )

    def limit_gap(self, amount, resource="memory", during=ALWAYS, pod=POD):
        unit = "core" if resource == "cpu" else "byte"
        self.serve(catalogue.POD_LIMIT_GAP, amount, during, **pod, resource=resource, unit=unit)

    def oom_kill(self, minute, container="app", direction="decrease", until=None):
        details = {"container": container, "direction": direction}
        kept = range(minute, until or minute + 60)
        self.serve(catalogue.CONTAINER_OOM_TIMESTAMP, minute * 60, kept, **POD, **details)

    def finish(self, minute, outcome, state="deferred", cause="insufficient_cpu"):
        end = {"outcome": outcome, "state": state, "cause": cause}
        self.serve(catalogue.WORKLOAD_FINISHED_TIMESTAMP, minute * 60, since(minute), **WEB, **end)

    def refuse(self, minute, cause="quota", initiator="vpa-updater", until=None):
        kept = range(minute, until or minute + 60)
        details = {"cause": cause, "initiator": initiator}
        self.serve(catalogue.WORKLOAD_REFUSED_TIMESTAMP, minute * 60, kept, **WEB, **details)

    def hold(self, held, of, resource="cpu", namespace="shop", direction="over", during=ALWAYS):
        unit = "core" if resource == "cpu" else "byte"
        labels = {"namespace": namespace, "resource": resource, "unit": unit}
        self.serve(catalogue.NAMESPACE_EFFECTIVE_REQUESTS, of, **labels)
        self.serve(
            catalogue.NAMESPACE_REQUEST_GAP,
            lambda minute: held if minute in during else 0,
            **labels,
            direction=direction,
        )

    def omit(self, pods):
        self.serve(catalogue.OMITTED_PODS, pods)

    def fail_watch(self, during, resource="pods", namespace=""):
        watch = {"resource": resource, "watched_namespace": namespace}
        self.serve(catalogue.WATCH_UP, lambda minute: int(minute not in during), **watch)
