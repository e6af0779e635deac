{{- $migrate := list . "migrate" -}}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "nodefit.metadata" $migrate | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: {{- include "nodefit.selector" $migrate | nindent 8 }}
    spec:
      {{- include "nodefit.pod" $migrate | nindent 6 }}
      restartPolicy: Never
      volumes: [{ name: tmp, emptyDir: {} }]
      containers:
        - {{- include "nodefit.container" $migrate | nindent 10 }}
          {{- include "nodefit.settings" . | nindent 10 }}
          command: [nodefit, manage, migrate]
          resources: {{ toJson .Values.resources }}
