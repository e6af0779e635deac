{{- $worker := list . "worker" -}}
{{- $beat := list . "beat" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodefit.metadata" $worker | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "nodefit.metadata" $worker | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "nodefit.selector" $worker | nindent 6 }}
  template:
    metadata:
      labels: {{- include "nodefit.selector" $worker | nindent 8 }}
    spec:
      {{- include "nodefit.pod" $worker | nindent 6 }}
      serviceAccountName: {{ include "nodefit.name" . }}-worker
      volumes: [{ name: tmp, emptyDir: {} }]
      containers:
        - {{- include "nodefit.container" $worker | nindent 10 }}
          {{- include "nodefit.settings" . | nindent 10 }}
          command: [celery, -A, planner.celery, worker, --concurrency=2, --loglevel=INFO]
          resources: {{ toJson .Values.worker.resources }}
          livenessProbe:
            exec: { command: [sh, -c, 'celery -A planner.celery inspect ping --timeout 10 --destination "celery@$(uname -n)"'] }
            initialDelaySeconds: 60
            periodSeconds: 120
            timeoutSeconds: 60
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "nodefit.metadata" $beat | nindent 2 }}
spec:
  replicas: 1
  strategy: { type: Recreate } # two would start each task twice
  selector:
    matchLabels: {{- include "nodefit.selector" $beat | nindent 6 }}
  template:
    metadata:
      labels: {{- include "nodefit.selector" $beat | nindent 8 }}
    spec:
      {{- include "nodefit.pod" $beat | nindent 6 }}
      volumes: [{ name: tmp, emptyDir: {} }]
      containers:
        - {{- include "nodefit.container" $beat | nindent 10 }}
          {{- include "nodefit.settings" . | nindent 10 }}
          command: [celery, -A, planner.celery, beat, --loglevel=INFO] # it answers no ping, so it has no probe
          resources: {{ toJson .Values.resources }}
