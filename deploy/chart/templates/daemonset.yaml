{{- if .Values.nodeAgent.enabled }}
{{- $agent := .Values.nodeAgent -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "resize.fullname" . }}-node-agent
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "resize.labels" (list . "node-agent") | nindent 4 }}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  selector:
    matchLabels:
      {{- include "resize.selectorLabels" (list . "node-agent") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "resize.labels" (list . "node-agent" $agent.podLabels) | nindent 8 }}
      {{- with $agent.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      {{- include "resize.podSpec" (list . $agent) | nindent 6 }}
      containers:
        - name: node-agent
          args:
            - node-agent
            - --listen=:{{ .Values.service.port }}
            - --socket=/pod-resources/kubelet.sock
            - --node=$(NODE_NAME)
            {{- with $agent.extraArgs }}
            {{- include "resize.extraArgs" . | nindent 12 }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          {{- include "resize.container" (list . $agent "HTTP") | nindent 10 }}
          volumeMounts:
            - name: pod-resources
              mountPath: /pod-resources
              readOnly: true
      volumes:
        # The directory, because a restarted kubelet makes a new socket.
        - name: pod-resources
          hostPath:
            path: {{ quote $agent.podResourcesDir }}
            type: Directory
{{- end }}
