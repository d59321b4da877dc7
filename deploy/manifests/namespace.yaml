apiVersion: v1
kind: Namespace
metadata:
  name: kube-resize-exporter
  labels:
    pod-security.kubernetes.io/enforce: restricted
