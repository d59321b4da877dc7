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

{{/* A duration such as 1h30m, in seconds: Prometheus 2 compares only with numbers. */}}
{{- define "resize.seconds" -}}
{{- $units := dict "d" 86400 "h" 3600 "m" 60 "s" 1 }}
{{- $seconds := 0 }}
{{- range regexFindAll "[0-9]+[dhms]" . -1 }}
{{- $seconds = mul (trimAll "dhms" . | atoi) (trunc -1 . | get $units) | add $seconds }}
{{- end }}
{{- $seconds }}
{{- end }}
