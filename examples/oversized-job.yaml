# Asks for every vCPU that EC2 advertises, and spells its memory as Kubernetes does not.
apiVersion: batch/v1
kind: Job
metadata:
  name: finetune
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        node.kubernetes.io/instance-type: g5.12xlarge
      containers:
        - name: train
          image: example.com/finetune:1.0
          resources:
            requests:
              cpu: 48 # the whole node
              memory: 160GB
            limits:
              nvidia.com/gpu: 4
