"""Every alert, in the order of the rule file."""

from kube_resize_alerts import harm, health, waiting
from kube_resize_alerts.alert import Alert

ALERTS: tuple[Alert, ...] = (
    waiting.DEFERRED,
    waiting.INFEASIBLE,
    waiting.FAILING,
    waiting.STUCK,
    waiting.UNACKNOWLEDGED,
    harm.OomKilled(),
    harm.EndInEviction(),
    harm.CapacityHeld(),
    harm.Rejected(),
    health.Down(),
    health.Stale(),
    health.ShardsMissing(),
    health.Truncated(),
)
