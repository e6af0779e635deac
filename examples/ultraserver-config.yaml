# One GB200 UltraServer, bought as a capacity block. capacity-block-status.json is its status.
Region: us-east-1
Image:
  Os: ubuntu2404
HeadNode:
  InstanceType: m7g.xlarge
  Networking:
    SubnetId: subnet-0aaa1111
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: ultra
      CapacityType: CAPACITY_BLOCK
      Networking:
        SubnetIds: [subnet-0aaa1111]
      ComputeResources:
        - Name: gb200
          InstanceType: p6e-gb200.36xlarge
          MinCount: 18
          MaxCount: 18
          Efa:
            Enabled: true
          CapacityReservationTarget:
            CapacityReservationId: cr-0a1b2c3d4e5f60718
