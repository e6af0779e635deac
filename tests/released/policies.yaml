# With examples/policies.yaml, one of each thing that is stored of a cluster's policies.
apiVersion: v1
kind: ResourceQuota
metadata: {name: gpus, namespace: limited}
spec:
  hard: {requests.nvidia.com/gpu: 8}
  scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}
status: {used: {requests.nvidia.com/gpu: 2}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: sizes, namespace: limited}
spec:
  limits:
  - {type: Container, min: {cpu: 100m}, max: {cpu: 64}, default: {cpu: 2}, defaultRequest: {cpu: 1}, maxLimitRequestRatio: {cpu: 4}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
globalDefault: true
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: small}
spec:
  weight: 5
  limits: {cpu: 64}
  template:
    metadata: {labels: {team: small}}
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: tuned}
      taints: [{key: team, value: small, effect: NoSchedule}]
      requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [g5, g6], minValues: 2}]
status: {resources: {cpu: 8}}
---
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: tuned}
spec:
  amiSelectorTerms: [{alias: bottlerocket@latest}]
  instanceStorePolicy: RAID0
  blockDeviceMappings: [{deviceName: /dev/xvdb, ebs: {volumeSize: 200Gi}}]
  kubelet: {maxPods: 60, podsPerCore: 4, kubeReserved: {cpu: 200m}, systemReserved: {memory: 1Gi}, evictionHard: {memory.available: 5%}}
---
apiVersion: karpenter.sh/v1alpha1
kind: NodeOverlay
metadata: {name: pages}
spec:
  weight: 2
  requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [g6.xlarge]}]
  capacity: {hugepages-2Mi: 1Gi}
