# All that `nodefit cluster push` needs. Bind it to whoever pushes:
#   kubectl create clusterrolebinding nodefit-push --clusterrole nodefit-push --user NAME
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: nodefit-push}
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
