# Sets each value that the chart of 0.1.0 has.
global: {parent: its own}
image:
  repository: team/exporter
  tag: tested
  digest: sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  pullPolicy: Always
imagePullSecrets: [{name: pull}]
nameOverride: resizes
fullnameOverride: resizes-all
customLabels: {team: platform}
replicas: 2
shards: 2
minReadySeconds: 10
namespaces: [shop, cart, other]
namespacesDenylist: other
extraArgs: [--log-format=json, --max-detailed-pods=100]
env: [{name: RESIZE_EXPORTER_OOM_WINDOW, value: 5m}]
rbac: {create: true}
serviceAccount: {create: true, name: watcher, annotations: {example.com/role: none}}
service: {port: 9443, annotations: {example.com/scrape: "true"}}
tls: {secretName: serving}
authFilter:
  enabled: true
  readers: [{kind: ServiceAccount, namespace: default, name: prometheus}]
resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}
startupProbe: {periodSeconds: 3, timeoutSeconds: 4, failureThreshold: 60}
livenessProbe: {periodSeconds: 30, timeoutSeconds: 9, failureThreshold: 4}
readinessProbe: {periodSeconds: 6, timeoutSeconds: 4, failureThreshold: 2}
securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
containerSecurityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: false
  capabilities: {drop: [ALL]}
podAnnotations: {example.com/mesh: "off"}
podLabels: {tier: monitoring}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux, pool: system}
tolerations: [{key: system, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: spot, operator: DoesNotExist}]}}
topologySpreadConstraints:
  - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: ScheduleAnyway}
podDisruptionBudget: {maxUnavailable: 1}
networkPolicy:
  enabled: true
  ingress: [{from: [{podSelector: {}}], ports: [{port: metrics}]}]
  egress: [{ports: [{port: 8443}]}]
prometheus:
  jobName: resizes
  nodeAgentJobName: resizes-agent
  jobSelector: job="resizes", namespace!="sandbox"
  apiserverSelector: job="kube-apiserver"
  clusterLabel: k8s_cluster
  monitor:
    enabled: true
    additionalLabels: {release: stack}
    interval: 15s
    scrapeTimeout: 10s
    relabelings: [{action: replace, targetLabel: zone, replacement: a}]
    metricRelabelings: [{action: drop, sourceLabels: [__name__], regex: process_.+}]
    tlsConfig: {serverName: resizes}
    authorization: {credentials: {name: scrape, key: token}}
prometheusRule:
  enabled: true
  additionalLabels: {release: stack}
  alertLabels: {owner: platform}
  runbookBaseUrl: https://git.example.com/runbooks/
  alerts:
    KubePodResizeDeferred: {threshold: 1h, severity: critical, for: 1m, keepFiringFor: 10m}
    KubeResizeCapacityHeld: {threshold: 0.25, minCores: 2, minGibibytes: 4}
    KubeResizesRejected: {enabled: false}
dashboards:
  enabled: true
  namespace: default
  labels: {grafana_dashboard: "2"}
  annotations: {grafana_folder: Resizes}
nodeAgent:
  enabled: true
  podResourcesDir: /data/kubelet/pod-resources
  extraArgs: [--interval=30s]
  resources: {requests: {cpu: 10m, memory: 90Mi}, limits: {memory: 160Mi}}
  securityContext: {runAsUser: 0, seccompProfile: {type: Unconfined}}
  podAnnotations: {example.com/mesh: "off"}
  podLabels: {tier: node}
  priorityClassName: system-node-critical
  nodeSelector: {kubernetes.io/os: linux, pool: pinned}
  tolerations: [{operator: Exists}]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: virtual, operator: DoesNotExist}]}]
