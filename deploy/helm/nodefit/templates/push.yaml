{{- if .Values.push.enabled }}
{{- $push := list . "push" }}
{{- $role := printf "%s-%s-push" .Release.Namespace (include "nodefit.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "nodefit.metadata" $push | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: {{ $role }} }
rules:
- apiGroups: [""]
  resources: [nodes, pods, namespaces, resourcequotas, limitranges, persistentvolumeclaims, persistentvolumes]
  verbs: [list]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceslices, resourceclaims, resourceclaimtemplates]
  verbs: [list]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list]
- apiGroups: [kueue.x-k8s.io]
  resources: [resourceflavors, cohorts, clusterqueues, localqueues, workloadpriorityclasses, workloads]
  verbs: [list]
- apiGroups: [karpenter.sh]
  resources: [nodepools, nodeoverlays]
  verbs: [list]
- apiGroups: [karpenter.k8s.aws]
  resources: [ec2nodeclasses]
  verbs: [list]
- apiGroups: [eks.amazonaws.com]
  resources: [nodeclasses]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: {{ $role }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role }} }
subjects: [{ kind: ServiceAccount, name: {{ include "nodefit.name" . }}-push, namespace: {{ .Release.Namespace }} }]
---
apiVersion: batch/v1
kind: CronJob
metadata: {{- include "nodefit.metadata" $push | nindent 2 }}
spec:
  schedule: {{ quote .Values.push.schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 0 # the next run is the retry
      activeDeadlineSeconds: 1200
      template:
        metadata:
          labels: {{- include "nodefit.selector" $push | nindent 12 }}
        spec:
          {{- include "nodefit.pod" $push | nindent 10 }}
          serviceAccountName: {{ include "nodefit.name" . }}-push
          restartPolicy: Never
          volumes: [{ name: tmp, emptyDir: {} }]
          containers:
            - {{- include "nodefit.container" $push | nindent 14 }}
              command: [nodefit, cluster, push, --, {{ include "nodefit.cluster" . | quote }}]
              env: {{- include "nodefit.caller" . | nindent 16 }}
              volumeMounts: [{ name: tmp, mountPath: /tmp }]
              resources: {{ toJson .Values.push.resources }}
{{- end }}
