{{- if .Values.serviceAccount.create -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "resize.serviceAccountName" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "resize.labels" (dict "root" . "component" "exporter") | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: false
{{- else if not .Values.serviceAccount.name }}
{{- fail "serviceAccount.name is needed when serviceAccount.create is false" }}
{{- end }}
