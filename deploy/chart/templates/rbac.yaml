{{- /* Takes (list $ NAME_SUFFIX NAMESPACE). Without a namespace, the object is cluster-wide. */}}
{{- define "resize.rbacMetadata" -}}
metadata:
  name: {{ include "resize.fullname" (first .) }}{{ index . 1 }}
  {{- with index . 2 }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "resize.labels" (list (first .) "exporter") | nindent 4 }}
{{- end }}

{{- /* Takes the same, then the subjects. */}}
{{- define "resize.binding" -}}
{{- $kind := index . 2 | empty | ternary "ClusterRole" "Role" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "resize.rbacMetadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "resize.fullname" (first .) }}{{ index . 1 }}
subjects:
  {{- last . | toYaml | nindent 2 }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $account := include "resize.serviceAccountName" . }}
{{- $exporter := list (dict "kind" "ServiceAccount" "namespace" .Release.Namespace "name" $account) }}

{{- range include "resize.namespaces" . | fromJsonArray }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "resize.rbacMetadata" (list $ "" .) }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
---
{{ include "resize.binding" (list $ "" . $exporter) }}
{{- else }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "resize.rbacMetadata" (list $ "" "") }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes]
    verbs: [list, watch]
---
{{ include "resize.binding" (list $ "" "" $exporter) }}
{{- end }}

{{- if .Values.authFilter.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "resize.rbacMetadata" (list $ "-reviewer" "") }}
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
{{ include "resize.binding" (list $ "-reviewer" "" $exporter) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "resize.rbacMetadata" (list $ "-reader" "") }}
rules:
  # This one permission guards every route.
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- with .Values.authFilter.readers }}
---
{{ include "resize.binding" (list $ "-reader" "" .) }}
{{- end }}
{{- end }}
{{- end }}
