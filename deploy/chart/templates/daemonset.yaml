{{- if .Values.nodeAgent.enabled }}
{{- $agent := .Values.nodeAgent -}}
apiVersion: apps/v1
kind: DaemonSet
{{ include "resize.metadata" (dict "root" . "component" "node-agent" "suffix" "-node-agent") }}
spec:
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  selector:
    matchLabels:
      {{- include "resize.selectorLabels" (dict "root" . "component" "node-agent") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "resize.labels" (dict "root" . "component" "node-agent" "extra" $agent.podLabels) | nindent 8 }}
      {{- with $agent.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "resize.nodeAgentAccountName" . }}
      automountServiceAccountToken: false
      {{- include "resize.podSpec" (dict "root" . "values" $agent) | nindent 6 }}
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
          {{- include "resize.container" (dict "root" . "values" $agent "scheme" "HTTP") | nindent 10 }}
          volumeMounts:
            - name: pod-resources
              mountPath: /pod-resources
              readOnly: true
            {{- with $agent.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        # The directory, because a restarted kubelet makes a new socket.
        - name: pod-resources
          hostPath:
            path: {{ quote $agent.podResourcesDir }}
            type: Directory
        {{- with $agent.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
