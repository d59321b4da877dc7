# For kube-apiserver's --audit-policy-file. If you have a policy, put this rule ahead of your others.
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
  - level: Metadata
    verbs: [patch, update]
    resources:
      - group: ""
        resources: [pods/resize]
    omitStages: [RequestReceived]
