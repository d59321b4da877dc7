{{- $values := .Values.prometheusRule }}
{{- if $values.enabled }}
{{- $rules := list }}
{{- range $alert := .Files.Get "generated/alerts.json" | fromJsonArray }}
  {{- $settings := dict "runbookBaseUrl" (trimSuffix "/" $values.runbookBaseUrl) }}
  {{- range $key, $default := $alert.defaults }}
    {{- $_ := dig $alert.rule.alert $key $default ($values.alerts | default dict) | set $settings $key }}
  {{- end }}
  {{- if kindIs "string" $alert.defaults.threshold }}
    {{- $_ := include "resize.seconds" $settings.threshold | set $settings "threshold" }}
  {{- end }}
  {{- if $settings.enabled }}
    {{- $rule := include "resize.fill" (dict "root" $ "json" (toJson $alert.rule) "settings" $settings) | fromJson }}
    {{- $_ := merge $rule.labels ($values.alertLabels | default dict) }}
    {{- $rules = append $rules $rule }}
  {{- end }}
{{- end }}
{{- if hasKey ($values.alertLabels | default dict) .Values.prometheus.clusterLabel }}
  {{- fail "prometheusRule.alertLabels cannot set the cluster label: use Prometheus's externalLabels" }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "resize.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "resize.labels" (dict "root" . "component" "exporter" "extra" $values.additionalLabels) | nindent 4 }}
spec:
  groups:
    - name: kube-resize-exporter
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
