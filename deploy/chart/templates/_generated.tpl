{{/*
The files in generated/ are the output of the alert and dashboard code, with __key__ in place of
each setting. They are data rather than templates, so Prometheus's own {{ }} pass through untouched.
*/}}

{{/* Takes root, json and further settings. */}}
{{- define "resize.fill" -}}
{{- $json := .json }}
{{- $prometheus := .root.Values.prometheus }}
{{- $shared := dict
  "jobSelector" ($prometheus.jobSelector | default (printf "job=%q" $prometheus.jobName))
  "nodeAgentSelector" (printf "job=%q" $prometheus.nodeAgentJobName)
  "apiserverSelector" $prometheus.apiserverSelector
  "clusterLabel" $prometheus.clusterLabel
}}
{{- range $key, $value := merge $shared .settings }}
{{- $escaped := toString $value | replace "\n" " " | trim | toJson | trimPrefix "\"" | trimSuffix "\"" }}
{{- $json = replace (printf "__%s__" $key) $escaped $json }}
{{- end }}
{{- $json }}
{{- end }}

{{/* The exporter's name for the Kubernetes label with this key. */}}
{{- define "resize.exportedLabel" -}}
label_{{ regexReplaceAll "([a-z0-9])([A-Z])" (regexReplaceAll "[-./]" . "_") "${1}_${2}" | lower }}
{{- end }}

{{/* One rule, as JSON. Takes root, an alert of generated/alerts.json, and its settings. */}}
{{- define "resize.alert" -}}
{{- $values := .root.Values.prometheusRule }}
{{- $cluster := .root.Values.prometheus.clusterLabel }}
{{- $owner := regexReplaceAll "[-./]" ($values.ownerLabel | default "") "_" }}
{{- if or (eq $owner $cluster) (hasKey .settings.labels $cluster) }}
  {{- fail "neither prometheusRule.ownerLabel nor an alert's labels can set the cluster label" }}
{{- end }}

{{- $fill := omit .settings "labels" "exclude" | merge (dict
  "runbookBaseUrl" (trimSuffix "/" $values.runbookBaseUrl)
  "ownerLabel" $owner
  "exportedOwnerLabel" (include "resize.exportedLabel" $owner)
) }}
{{- if kindIs "string" .alert.defaults.threshold }}
  {{- $_ := include "resize.seconds" .settings.threshold | set $fill "threshold" }}
{{- end }}
{{- if .settings.slo }}
  {{- $_ := subf 1 .settings.slo | mulf .settings.threshold | minf 1 | set $fill "share" }}
{{- end }}

{{- $rule := ternary .alert.ruleForOne .alert.rule (eq (toString .settings.minEvictions) "1") | deepCopy }}
{{- if eq (toString .settings.keepFiringFor | include "resize.seconds") "0" }}
  {{- $_ := unset $rule "keep_firing_for" }}
{{- end }}
{{- if .settings.exclude }}
  {{- $expr := printf "(%s)" $rule.expr }}
  {{- range $matchers := ternary (list .settings.exclude) .settings.exclude (kindIs "string" .settings.exclude) }}
    {{- if and $owner (regexMatch (printf `(^|",|"\s+,)\s*%s\s*[=!]` $owner) (trim $matchers)) }}
      {{- fail (printf "an alert cannot be excluded by its owner: mute a %s in Alertmanager" $owner) }}
    {{- end }}
    {{- $expr = replace "__exclude__" (trim $matchers) $.alert.exclusion | print $expr "\n" }}
  {{- end }}
  {{- $_ := set $rule "expr" $expr }}
{{- end }}

{{- $labels := $values.alertLabels | default dict | deepCopy }}
{{- range .alert.about }}{{ $_ := unset $labels . }}{{ end }}
{{- if and $owner .alert.owner }}
  {{- $_ := replace "__unowned__" (get $labels $owner | default "unowned") .alert.owner | set $labels $owner }}
{{- end }}
{{- range list $labels .settings.labels }}
  {{- range $name, $value := . }}{{ $_ := set $rule.labels $name $value }}{{ end }}
{{- end }}
{{- include "resize.fill" (dict "root" .root "json" (toJson $rule) "settings" $fill) }}
{{- end }}

{{/* A duration such as 1h30m, in seconds: Prometheus 2 compares only with numbers. */}}
{{- define "resize.seconds" -}}
{{- $units := dict "d" 86400 "h" 3600 "m" 60 "s" 1 }}
{{- $seconds := 0 }}
{{- range regexFindAll "[0-9]+[dhms]" . -1 }}
{{- $seconds = mul (trimAll "dhms" . | atoi) (trunc -1 . | get $units) | add $seconds }}
{{- end }}
{{- $seconds }}
{{- end }}
