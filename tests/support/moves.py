"""All that can happen to a pod next, sensible or not."""

MOVES = [
    lambda pod: pod.resized(cpu="500m/1"),
    lambda pod: pod.resized(cpu="2/2", when=3),
    lambda pod: pod.resized(cpu="64/64", memory="0.1Gi/0.1Gi"),
    lambda pod: pod.resized(memory="128Mi/256Mi"),
    lambda pod: pod.deferred(),
    lambda pod: pod.infeasible(since=10_000),
    lambda pod: pod.in_progress(),
    lambda pod: pod.failing(),
    lambda pod: pod.observed(),
    lambda pod: pod.applied(),
    lambda pod: pod.applied(cpu="/990m"),
    lambda pod: pod.restarted("OOMKilled", when=10_000),
    lambda pod: pod.disrupted(),
    lambda pod: pod.terminating(),
    lambda pod: pod.edit(status={"phase": "Failed"}),
]
