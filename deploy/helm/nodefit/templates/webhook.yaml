{{- if .Values.webhook.enabled }}
{{- $webhook := list . "webhook" }}
{{- $name := printf "%s-webhook" (include "nodefit.name" .) }}
{{- /* Made anew at each upgrade, which then restarts the webhook. Until it has, objects pass with no warning. */}}
{{- $authority := genCA $name 3650 }}
{{- $cert := genSignedCert $name nil (list (printf "%s.%s.svc" $name .Release.Namespace)) 3650 $authority }}
{{- $path := randAlphaNum 40 | lower }}
apiVersion: v1
kind: Secret
metadata: {{- include "nodefit.metadata" $webhook | nindent 2 }}
type: kubernetes.io/tls
data: { tls.crt: {{ b64enc $cert.Cert }}, tls.key: {{ b64enc $cert.Key }}, path: {{ b64enc $path }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "nodefit.metadata" $webhook | nindent 2 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  selector:
    matchLabels: {{- include "nodefit.selector" $webhook | nindent 6 }}
  template:
    metadata:
      labels: {{- include "nodefit.selector" $webhook | nindent 8 }}
      annotations: { checksum/certificate: {{ sha256sum $cert.Cert | quote }} }
    spec:
      {{- include "nodefit.pod" $webhook | nindent 6 }}
      volumes: [{ name: tmp, emptyDir: {} }, { name: tls, secret: { secretName: {{ $name }} } }]
      containers:
        - {{- include "nodefit.container" $webhook | nindent 10 }}
          command: [nodefit, webhook, {{ printf "--cluster=%s" (include "nodefit.cluster" .) | quote }}, --cert=/tls/tls.crt, --key=/tls/tls.key]
          env:
            {{- include "nodefit.caller" . | nindent 12 }}
            - { name: NODEFIT_HOST, value: 0.0.0.0 }
            - { name: PORT, value: "8443" }
            - { name: NODEFIT_WEBHOOK_PATH, valueFrom: { secretKeyRef: { name: {{ $name }}, key: path } } }
          volumeMounts: [{ name: tmp, mountPath: /tmp }, { name: tls, mountPath: /tls, readOnly: true }]
          ports: [{ name: https, containerPort: 8443 }]
          resources: {{ toJson .Values.resources }}
          readinessProbe: { httpGet: { path: /healthz, port: https, scheme: HTTPS }, timeoutSeconds: 5 }
          livenessProbe: { httpGet: { path: /healthz, port: https, scheme: HTTPS }, timeoutSeconds: 5, initialDelaySeconds: 30 }
---
apiVersion: v1
kind: Service
metadata: {{- include "nodefit.metadata" $webhook | nindent 2 }}
spec:
  selector: {{- include "nodefit.selector" $webhook | nindent 4 }}
  ports: [{ name: https, port: 443, targetPort: https }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: {{ .Release.Namespace }}-{{ $name }} }
webhooks:
  - name: fit.nodefit.internal
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 3
    clientConfig:
      caBundle: {{ b64enc $authority.Cert }}
      service: { name: {{ $name }}, namespace: {{ .Release.Namespace }}, path: /{{ $path }} }
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: NotIn, values: {{ append .Values.webhook.skippedNamespaces .Release.Namespace | toJson }} }
    # The pods that a controller makes are never sent, so they are never slowed.
    matchConditions:
      - name: not-made-by-a-controller
        expression: "!has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller)"
    rules:
      - { operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods] }
      {{- range $group, $resources := dict
        "apps" (list "deployments" "statefulsets")
        "batch" (list "jobs" "cronjobs")
        "batch.volcano.sh" (list "jobs")
        "jobset.x-k8s.io" (list "jobsets")
        "kubeflow.org" (list "pytorchjobs" "mpijobs")
        "leaderworkerset.x-k8s.io" (list "leaderworkersets")
        "ray.io" (list "rayclusters" "rayjobs" "rayservices")
        "sagemaker.amazonaws.com" (list "hyperpodpytorchjobs")
        "serving.kserve.io" (list "inferenceservices" "llminferenceservices")
        "trainer.kubeflow.org" (list "trainjobs") }}
      - { operations: [CREATE, UPDATE], apiGroups: [{{ $group }}], apiVersions: ["*"], resources: {{ toJson $resources }} }
      {{- end }}
{{- end }}
