{{- $monitor := .Values.prometheus.monitor }}
{{- if $monitor.enabled }}
{{- range $component, $it := include "resize.components" . | fromYaml }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $it.name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "resize.labels" (dict "root" $ "component" $component "extra" $monitor.additionalLabels) | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "resize.selectorLabels" (dict "root" $ "component" $component) | nindent 6 }}
  endpoints:
    - port: metrics
      honorLabels: true
      {{- with $monitor.interval }}
      interval: {{ . }}
      {{- end }}
      {{- with $monitor.scrapeTimeout }}
      scrapeTimeout: {{ . }}
      {{- end }}
      {{- if and (eq $component "exporter") $.Values.tls.secretName }}
      scheme: https
      tlsConfig:
        {{- with $monitor.tlsConfig }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        serverName: {{ $it.name }}.{{ $.Release.Namespace }}.svc
        ca:
          secret:
            name: {{ quote $.Values.tls.secretName }}
            key: ca.crt
        {{- end }}
      {{- end }}
      {{- if and (eq $component "exporter") $.Values.authFilter.enabled }}
      {{- with $monitor.authorization }}
      authorization:
        {{- toYaml . | nindent 8 }}
      {{- else }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      {{- end }}
      relabelings:
        - action: replace
          targetLabel: job
          replacement: {{ quote $it.job }}
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_{{ eq $component "exporter" | ternary "name" "node_name" }}]
          targetLabel: instance
        # These would pass for the resized pod's on every series that has none of its own.
        - action: labeldrop
          regex: namespace|pod|container
        {{- with $monitor.relabelings }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with $monitor.metricRelabelings }}
      metricRelabelings:
        {{- toYaml . | nindent 8 }}
      {{- end }}
{{- end }}
{{- end }}
