"""Every alert, in the order of the rule file."""

from kube_resize_alerts import health, impact, refusals, waiting
from kube_resize_alerts.alert import Alert

ALERTS: tuple[Alert, ...] = (
    waiting.DEFERRED,
    waiting.INFEASIBLE,
    waiting.FAILING,
    waiting.STUCK,
    waiting.UNACKNOWLEDGED,
    impact.NotEffective(),
    impact.OomKilledAfterResize(),
    impact.EndInEviction(),
    impact.CapacityHeld(),
    refusals.Refused(),
    refusals.Rejected(),
    health.Down(),
    health.Stale(),
    health.ShardsMissing(),
    health.Truncated(),
)
