# A config that ParallelCluster's schema takes, with most of its sections.
Region: us-east-1
Image: {Os: ubuntu2404, CustomAmi: ami-0aaa1111}
Imds: {ImdsSupport: v2.0}
CustomS3Bucket: team-bucket
Tags: [{Key: team, Value: research}, {Key: cost-centre, Value: "1234"}]
Iam: {PermissionsBoundary: "arn:aws:iam::111122223333:policy/boundary", Roles: {LambdaFunctionsRole: role}}
HeadNode:
  InstanceType: m6i.xlarge
  Networking: {SubnetId: subnet-0aaa1111, ElasticIp: true, AdditionalSecurityGroups: [sg-0aaa1111]}
  Ssh: {KeyName: mine, AllowedIps: 10.0.0.0/16}
  LocalStorage: {RootVolume: {Size: 200, VolumeType: gp3}, EphemeralVolume: {MountDir: /scratch}}
  Imds: {Secured: true}
  Dcv: {Enabled: false, Port: 8443}
  Iam:
    AdditionalIamPolicies: [{Policy: "arn:aws:iam::aws:policy/ReadOnlyAccess"}]
    S3Access: [{BucketName: team-bucket, EnableWriteAccess: true}]
  CustomActions:
    OnNodeStart: {Script: "s3://team-bucket/start.sh", Args: [one]}
    OnNodeConfigured: {Sequence: [{Script: "s3://team-bucket/a.sh"}, {Script: "s3://team-bucket/b.sh"}]}
LoginNodes:
  Pools: [{Name: login, Count: 1, InstanceType: m6i.large, Networking: {SubnetIds: [subnet-0aaa1111]}}]
Scheduling:
  Scheduler: slurm
  SlurmSettings:
    ScaledownIdletime: 10
    Database: {Uri: "db.example:3306", UserName: slurm, PasswordSecretArn: "arn:aws:secretsmanager:us-east-1:1:secret:a"}
    Dns: {DisableManagedDns: true}
  SlurmQueues:
    - Name: train
      Networking: {SubnetIds: [subnet-0aaa1111], SecurityGroups: [sg-0aaa1111], PlacementGroup: {Enabled: true}}
      ComputeSettings: {LocalStorage: {RootVolume: {Size: 200}}}
      Iam: {InstanceRole: "arn:aws:iam::111122223333:role/node"}
      HealthChecks: {Gpu: {Enabled: true}}
      Tags: [{Key: queue, Value: train}]
      ComputeResources:
        - Name: p5
          InstanceType: p5.48xlarge
          MaxCount: 4
          Efa: {Enabled: true}
          CapacityReservationTarget: {CapacityReservationId: cr-0aaa1111}
SharedStorage:
  - {Name: home, MountDir: /shared, StorageType: Ebs, EbsSettings: {Size: 100, Raid: {Type: 0, NumberOfVolumes: 2}}}
  - {Name: efs, MountDir: /efs, StorageType: Efs, EfsSettings: {ThroughputMode: provisioned, ProvisionedThroughput: 100}}
  - {Name: old, MountDir: /old, StorageType: Efs, EfsSettings: {FileSystemId: fs-0aaa1111, IamAuthorization: true}}
  - Name: fsx
    MountDir: /fsx
    StorageType: FsxLustre
    FsxLustreSettings: {StorageCapacity: 1200, DeploymentType: PERSISTENT_2, WeeklyMaintenanceStartTime: "1:04:30"}
Monitoring: {Logs: {CloudWatch: {Enabled: true, RetentionInDays: 14}}}
DevSettings: {Cookbook: {ExtraChefAttributes: '{"cluster": {}}'}, Timeouts: {HeadNodeBootstrapTimeout: 3600}}
