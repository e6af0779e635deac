# A ParallelCluster config with an on-demand queue for training and a spot queue for serving.
Region: us-east-1
Image:
  Os: ubuntu2404
HeadNode:
  InstanceType: m6i.xlarge
  Networking:
    SubnetId: subnet-0aaa1111
Scheduling:
  Scheduler: slurm
  SlurmSettings:
    EnableMemoryBasedScheduling: true
  SlurmQueues:
    - Name: train
      Networking:
        SubnetIds: [subnet-0aaa1111]
        PlacementGroup:
          Enabled: true
      CustomSlurmSettings:
        DefCpuPerGPU: 24
        DefMemPerGPU: 249036
      ComputeResources:
        - Name: p5
          InstanceType: p5.48xlarge
          MinCount: 1
          MaxCount: 4
          Efa:
            Enabled: true
    - Name: serve
      CapacityType: SPOT
      AllocationStrategy: capacity-optimized-prioritized
      Networking:
        SubnetIds: [subnet-0aaa1111, subnet-0bbb2222]
      ComputeResources:
        - Name: gpu
          Instances:
            - InstanceType: g6.12xlarge
            - InstanceType: g5.12xlarge
          MaxCount: 8
          SpotPrice: 3.5
