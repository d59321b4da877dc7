apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-resize-exporter
resources:
  - namespace.yaml
  - exporter.yaml
images:
  # No image is published. Build deploy/Dockerfile, and set newName to where you pushed it.
  - name: kube-resize-exporter
    newName: kube-resize-exporter
