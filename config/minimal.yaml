# Nodes and a default StorageClass, for a cluster that already exists.
apiVersion: fitout/v1
cluster:
  name: demo
  region: us-east-1

nodeGroups:
  main:
    instanceTypes: [m6i.large]
    scaling: { min: 2, max: 4 }

workloads:
  ebsCsi:
    storageClasses:
      gp3: { default: true }
