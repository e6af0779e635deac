{{- $web := list . "web" -}}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "nodefit.metadata" $web | nindent 2 }}
spec:
  replicas: {{ .Values.web.replicas }}
  selector:
    matchLabels: {{- include "nodefit.selector" $web | nindent 6 }}
  template:
    metadata:
      labels: {{- include "nodefit.selector" $web | nindent 8 }}
    spec:
      {{- include "nodefit.pod" $web | nindent 6 }}
      terminationGracePeriodSeconds: 90 # a request may take 80
      volumes: [{ name: tmp, emptyDir: {} }]
      containers:
        - {{- include "nodefit.container" $web | nindent 10 }}
          {{- include "nodefit.settings" . | nindent 10 }}
          command: [nodefit, serve]
          ports: [{ name: http, containerPort: 8000 }]
          resources: {{ toJson .Values.web.resources }}
          startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 5, timeoutSeconds: 10, failureThreshold: 60 }
          readinessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10 }
          # Not /healthz, which fails with the database: a restart would not mend that.
          livenessProbe: { httpGet: { path: /static/nodefit/icon.svg, port: http, httpHeaders: [{ name: Host, value: {{ include "nodefit.host" . }} }] }, timeoutSeconds: 10, failureThreshold: 6 }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "nodefit.name" . }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nodefit.selector" $web | nindent 4 }}
spec:
  selector: {{- include "nodefit.selector" $web | nindent 4 }}
  ports: [{ name: http, port: 8000, targetPort: http }]
{{- if .Values.ingress.enabled }}
{{- $host := (urlParse (required "An ingress needs url." .Values.url)).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "nodefit.metadata" $web | nindent 2 }}
  annotations: {{ toJson .Values.ingress.annotations }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecretName }}
  tls: [{ hosts: [{{ quote $host }}], secretName: {{ quote . }} }]
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - { path: /, pathType: Prefix, backend: { service: { name: {{ include "nodefit.name" . }}, port: { name: http } } } }
{{- end }}
