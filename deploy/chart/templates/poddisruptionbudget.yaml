{{- with .Values.podDisruptionBudget -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "resize.metadata" (dict "root" $ "component" "exporter") }}
spec:
  selector:
    matchLabels:
      {{- include "resize.selectorLabels" (dict "root" $ "component" "exporter") | nindent 6 }}
  {{- toYaml . | nindent 2 }}
{{- end }}
