# Filled in by envsubst. It leaves the instance type to the cluster.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: serve
spec:
  replicas: ${REPLICAS}
  selector:
    matchLabels: {app: serve}
  template:
    metadata:
      labels: {app: serve}
    spec:
      containers:
        - name: server
          image: ${IMAGE}
          resources:
            requests: {cpu: 8, memory: 32Gi}
            limits: {memory: 32Gi, nvidia.com/gpu: "${GPUS}"}
