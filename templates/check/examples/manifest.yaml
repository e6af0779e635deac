apiVersion: apps/v1
kind: Deployment
metadata:
  name: embedder
spec:
  replicas: 4
  selector:
    matchLabels: {app: embedder}
  template:
    metadata:
      labels: {app: embedder}
    spec:
      nodeSelector:
        node.kubernetes.io/instance-type: g5.12xlarge
      containers:
        - name: server
          image: embedder:1.0
          resources:
            limits:
              cpu: 12        # a quarter of 48
              memory: 48Gi   # a quarter of 192
              nvidia.com/gpu: 1
