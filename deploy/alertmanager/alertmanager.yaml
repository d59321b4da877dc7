# An example: one notification for each workload with a resize in trouble. See docs/alerts.md.
templates:
- kube-resize.tmpl

route:
  receiver: on-call
  # An autoscaler resizes a workload's pods together, and they tend to fail together.
  group_by: [cluster, namespace, workload]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 12h
  routes:
  # `team` comes from `resize-alerts --owner-label team`. Other teams' alerts, and those with
  # team="unowned", go to on-call.
  - matchers: [team="payments"]
    receiver: payments
  - matchers: [team="search"]
    receiver: search
  # Alerts on a whole namespace, the API server or the exporter have nothing else in common.
  - matchers: [workload=""]
    group_by: [cluster, namespace, alertname]

# Do not inhibit pod alerts with KubeResizeExporterStale: that would mute the healthy replica too.
# The rules already disregard a frozen one.
inhibit_rules:
- source_matchers: [alertname="KubeResizeObjectiveFastBurn"]
  target_matchers: [alertname="KubeResizeObjectiveSlowBurn"]
  equal: [cluster]

receivers:
# Keep the integration that you use, and give it your own address.
- name: on-call
  webhook_configs:
  - url: http://127.0.0.1:5001/
    send_resolved: true
  slack_configs:
  - api_url_file: /etc/alertmanager/secrets/slack-webhook-url
    send_resolved: true
    title: '{{ template "kube-resize.title" . }}'
    text: '{{ template "kube-resize.text" . }}'
- name: payments
  webhook_configs:
  - url: http://127.0.0.1:5002/
- name: search
  webhook_configs:
  - url: http://127.0.0.1:5003/
