{{- with .Values.podDisruptionBudget -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "resize.fullname" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "resize.labels" (dict "root" $ "component" "exporter") | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "resize.selectorLabels" (dict "root" $ "component" "exporter") | nindent 6 }}
  {{- toYaml . | nindent 2 }}
{{- end }}
