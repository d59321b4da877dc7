{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "generated/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "resize.fullname" $ }}-{{ base $path | trimPrefix "kube-resize-" | trimSuffix ".json" }}
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace | quote }}
  labels:
    {{- include "resize.labels" (dict "root" $ "component" "dashboard" "extra" $.Values.dashboards.labels) | nindent 4 }}
  {{- with $.Values.dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{ base $path }}: |
    {{- include "resize.fill" (dict "root" $ "json" ($.Files.Get $path) "settings" dict) | trim | nindent 4 }}
{{- end }}
{{- end }}
