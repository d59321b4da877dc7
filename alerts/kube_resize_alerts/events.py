"""What alerts on a past event share. The exporter publishes the time of the last one."""

from kube_resize_alerts.tuning import Duration, Parameters, TimeTuning

DEFAULTS = TimeTuning(threshold=Duration("15m"), keep_firing_for=Duration("0s"))


def latest(timestamps: str, parameters: Parameters) -> str:
    """An event's time. A restarted exporter has forgotten it, but Prometheus has not."""
    return f"max_over_time({timestamps}[{parameters['threshold']}s])"


def lately(timestamps: str, by: str, parameters: Parameters) -> str:
    return f"time() - max by ({by}) ({latest(timestamps, parameters)}) < {parameters['threshold']}"
