Region: us-east-1
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: infer
      Networking:
        SubnetIds: [subnet-0a1b2c3d]
      ComputeResources:
        - Name: gpu
          MaxCount: 8
          Instances:
            - InstanceType: g6.12xlarge
            - InstanceType: g5.12xlarge
