{{- range $component, $it := include "resize.components" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $it.name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "resize.labels" (dict "root" $ "component" $component) | nindent 4 }}
  {{- with $.Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  # Each pod has its own figures, so there is nothing to balance.
  clusterIP: None
  selector:
    {{- include "resize.selectorLabels" (dict "root" $ "component" $component) | nindent 4 }}
  ports:
    - name: metrics
      port: {{ $.Values.service.port }}
      targetPort: metrics
{{- end }}
