# Every key of release 0.1. Users keep files like this one, so never edit it: add another.
jobSelector: job="resize", env=~"prod|staging"
apiserverSelector: job="kube-apiserver"
clusterLabel: k8s_cluster
runbookBaseUrl: https://wiki.example.com/runbooks/
labels:
  team: équipe-plateforme
prometheusRule:
  name: resize
  namespace: monitoring
  labels:
    release: kube-prometheus-stack
alerts:
  KubePodResizeDeferred:
    threshold: 1h30m
    severity: critical
    for: 2m
    keepFiringFor: 0
  KubePodResizeInfeasible: {threshold: 90s}
  KubePodResizeFailing: {threshold: 1d}
  KubePodResizeStuck: {enabled: true}
  KubePodResizeUnacknowledged: {enabled: false}
  KubePodOOMKilledAfterResize: {threshold: 30m}
  KubeResizesEndInEviction: {threshold: 2h}
  KubeResizeCapacityHeld: {threshold: 0.25, minCores: 0.5, minGibibytes: 16}
  KubeResizesRejected: {threshold: 20}
  KubeResizeExporterDown: {for: 30m}
  KubeResizeExporterStale: {threshold: 20m}
  KubeResizeExporterShardsMissing: {threshold: 1}
  KubeResizeExporterTruncated: {threshold: 100}
