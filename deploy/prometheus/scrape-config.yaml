# For a Prometheus in the cluster, without the operator. Its account must list and watch pods.
scrape_configs:
  - job_name: kube-resize-exporter
    honor_labels: true
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=kube-resize-exporter,app.kubernetes.io/component=exporter
    relabel_configs:
      # Discovery offers every port of the pod, those of a mesh's sidecar too.
      - source_labels: [__meta_kubernetes_pod_container_name, __meta_kubernetes_pod_container_port_name]
        regex: exporter;metrics
        action: keep
      # Counts need an instance that outlasts a rollout, as a StatefulSet's pod names do. Add no
      # namespace, pod or container label: it would pass for the resized pod's.
      - source_labels: [__meta_kubernetes_pod_name]
        target_label: instance

  # Finds nothing unless the chart's nodeAgent is enabled.
  - job_name: kube-resize-node-agent
    honor_labels: true
    kubernetes_sd_configs:
      - role: pod
        selectors:
          - role: pod
            label: app.kubernetes.io/name=kube-resize-exporter,app.kubernetes.io/component=node-agent
    relabel_configs:
      - source_labels: [__meta_kubernetes_pod_container_name, __meta_kubernetes_pod_container_port_name]
        regex: node-agent;metrics
        action: keep
      - source_labels: [__meta_kubernetes_pod_node_name]
        target_label: instance
