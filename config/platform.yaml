# What a team needs between the control plane and its apps. See docs/platform.md.
apiVersion: fitout/v1
cluster:
  name: demo
  region: us-east-1

# For every role below. It brings the Pod Identity agent with it.
identity: podIdentity

nodeGroups:
  main:
    instanceTypes: [m6i.large]
    scaling: { min: 2, max: 6 }

addons:
  vpc-cni:
    version: default
    role: {} # Comes with AmazonEKS_CNI_Policy.
    configurationValues:
      env: { ENABLE_PREFIX_DELEGATION: "true" }
  coredns: { version: default }
  snapshot-controller: {} # Gives ebsCsi its snapshotter and a VolumeSnapshotClass.

workloads:
  ebsCsi:
    storageClasses:
      gp3: { default: true }
  efsCsi: {}

fileSystems:
  shared:
    requireTls: true
    accessPoints:
      uploads:
        path: /uploads
        uid: 1000
        volume: { claim: default/uploads }

serviceAccounts:
  default/web:
    role: { policyArns: [AmazonS3ReadOnlyAccess] }
  kube-system/cluster-autoscaler:
    create: false # Its chart makes the ServiceAccount.
    role: { presets: [clusterAutoscaler] }

accessEntries:
  developer:
    principalArn: arn:aws:iam::123456789012:user/developer
    policies:
      - { name: AmazonEKSEditPolicy, namespaces: [default] }
