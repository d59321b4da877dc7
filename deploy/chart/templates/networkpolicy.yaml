{{- if .Values.networkPolicy.enabled }}
{{- range $component, $it := include "resize.components" . | fromYaml }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "resize.metadata" (dict "root" $ "component" $component "suffix" $it.suffix) }}
spec:
  podSelector:
    matchLabels:
      {{- include "resize.selectorLabels" (dict "root" $ "component" $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- with $.Values.networkPolicy.ingress }}
  ingress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- with and (eq $component "exporter") $.Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
