{{- $values := .Values.prometheusRule }}
{{- if $values.enabled }}
{{- $generated := .Files.Get "generated/alerts.json" | fromJson }}
{{- $rules := list }}
{{- $records := $values.slo }}
{{- range $alert := $generated.alerts }}
  {{- $name := $alert.rule.alert }}
  {{- $settings := deepCopy $alert.defaults }}
  {{- $slo := ternary (dict "enabled" true "slo" $values.slo) dict (and (hasKey $settings "slo") (not (empty $values.slo))) }}
  {{- range list (dig ($values.profile | default "default") $name dict $generated.profiles) $slo (dig $name dict ($values.alerts | default dict)) }}
    {{- range $key, $value := . }}{{ $_ := set $settings $key $value }}{{ end }}
  {{- end }}
  {{- if $settings.enabled }}
    {{- $records = or $records $settings.slo }}
    {{- $rules = include "resize.alert" (dict "root" $ "alert" $alert "settings" $settings) | fromJson | append $rules }}
  {{- end }}
{{- end }}
{{- if $records }}
  {{- $filled := include "resize.fill" (dict "root" . "json" (toJson $generated.records) "settings" dict) }}
  {{- $rules = concat (fromJsonArray $filled) $rules }}
{{- end }}
{{- if hasKey ($values.alertLabels | default dict) .Values.prometheus.clusterLabel }}
  {{- fail "prometheusRule.alertLabels cannot set the cluster label: use Prometheus's externalLabels" }}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "resize.metadata" (dict "root" . "component" "exporter" "namespace" $values.namespace "labels" $values.additionalLabels) }}
spec:
  groups:
    - name: kube-resize-exporter
      rules:
        {{- toYaml $rules | nindent 8 }}
{{- end }}
