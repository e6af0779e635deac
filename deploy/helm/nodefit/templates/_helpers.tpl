{{- define "nodefit.name" -}}
{{- ternary .Release.Name (printf "%s-nodefit" .Release.Name) (contains "nodefit" .Release.Name) | trunc 44 | trimSuffix "-" -}}
{{- end -}}

{{- define "nodefit.host" -}}
{{ include "nodefit.name" . }}.{{ .Release.Namespace }}.svc
{{- end -}}

{{/* The next four take a list of the root and the component's name. */}}
{{- define "nodefit.selector" -}}
app.kubernetes.io/name: nodefit
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "nodefit.metadata" -}}
name: {{ include "nodefit.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace }}
labels: {{- include "nodefit.selector" . | nindent 2 }}
{{- end -}}

{{- define "nodefit.pod" -}}
{{- $values := (first .).Values -}}
enableServiceLinks: false {{- /* they would set variables that start with NODEFIT_ */}}
automountServiceAccountToken: {{ eq (last .) "push" }}
securityContext: { runAsNonRoot: true, runAsUser: 10001, runAsGroup: 10001, fsGroup: 10001, seccompProfile: { type: RuntimeDefault } }
imagePullSecrets: {{ toJson $values.image.pullSecrets }}
nodeSelector: {{ toJson $values.nodeSelector }}
tolerations: {{ toJson $values.tolerations }}
{{- end -}}

{{- define "nodefit.container" -}}
{{- $root := first . -}}
name: {{ last . }}
image: {{ printf "%s:%s" $root.Values.image.repository (toString (default $root.Chart.AppVersion $root.Values.image.tag)) | quote }}
securityContext: { readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
workingDir: /tmp
{{- end -}}

{{/* For the containers that open the database. */}}
{{- define "nodefit.settings" -}}
{{- $own := dict "HOME" "/tmp" "NODEFIT_DATA_DIR" "/tmp/data" "NODEFIT_HOST" "0.0.0.0" "PORT" "8000" "NODEFIT_INTERNAL_HOSTS" (include "nodefit.host" .) -}}
{{- if .Values.url -}}
{{- $_ := merge $own (dict "NODEFIT_PUBLIC_URL" .Values.url "NODEFIT_HTTPS" (hasPrefix "https:" .Values.url) "NODEFIT_PROXY_COUNT" "1") -}}
{{- end -}}
envFrom: [{ secretRef: { name: {{ .Values.secretName | quote }} } }]
env:
  {{- /* Named one by one too, so that a pod without one does not start, rather than use a file of its own. */}}
  {{- range list "DATABASE_URL" "REDIS_URL" "NODEFIT_SECRET_KEY" }}
  - { name: {{ . }}, valueFrom: { secretKeyRef: { name: {{ $.Values.secretName | quote }}, key: {{ . }} } } }
  {{- end }}
  {{- range $name, $value := mergeOverwrite $own .Values.env }}
  - { name: {{ $name | quote }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }} }
  {{- end }}
volumeMounts: [{ name: tmp, mountPath: /tmp }]
{{- end -}}

{{/* For those that call the server, as items of `env`. */}}
{{- define "nodefit.caller" -}}
- { name: HOME, value: /tmp }
- { name: NODEFIT_URL, value: "http://{{ include "nodefit.host" . }}:8000" }
- { name: NODEFIT_TOKEN, valueFrom: { secretKeyRef: { name: {{ .Values.cluster.tokenSecretName | quote }}, key: NODEFIT_TOKEN } } }
{{- end -}}

{{- define "nodefit.cluster" -}}
{{ required "Set cluster.name, to the name that this cluster has in Nodefit." .Values.cluster.name | toString }}
{{- end -}}
