{{- $monitor := .Values.prometheus.monitor }}
{{- if and $monitor.enabled $monitor.createToken .Values.authFilter.enabled }}
{{- if $monitor.authorization }}
{{- fail "set only one of prometheus.monitor.createToken and prometheus.monitor.authorization" }}
{{- end }}
{{- /* Beside the ServiceMonitor, which can name a Secret only in its own namespace. */}}
{{- $account := include "resize.scraperName" . }}
{{- $metadata := dict "root" . "component" "exporter" "name" $account "namespace" $monitor.namespace -}}
apiVersion: v1
kind: ServiceAccount
{{ include "resize.metadata" $metadata }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
{{ include "resize.metadata" (dict "kubernetes.io/service-account.name" $account | set $metadata "annotations") }}
{{- end }}
