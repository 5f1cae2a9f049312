# A whole platform layer, up to an Argo CD that can deploy the apps. See docs/controllers.md and docs/charts.md.
apiVersion: fitout/v2
cluster:
  name: demo
  region: us-east-1
  version: "1.34"
  logging: [api, audit]

vars:
  environment: dev
tags:
  Environment: ${{ vars.environment }}
identity: podIdentity

# Karpenter needs two nodes that are not its own. It makes the rest.
nodeGroups:
  system:
    instanceTypes: [m7g.large]
    scaling: { min: 2, max: 4 }
    version: cluster

addons:
  vpc-cni: { version: default, role: {} }
  kube-proxy: { version: default }
  coredns: { version: default }

fileSystems:
  shared:
    storageClass: { name: efs-sc }

workloads:
  ebsCsi:
    storageClasses:
      gp3: { default: true }
  efsCsi: {}
  loadBalancerController: {}
  karpenter:
    nodePools:
      general:
        limits: { cpu: 200 }

namespaces:
  shop:
    labels: { pod-security.kubernetes.io/enforce: restricted }

serviceAccounts:
  shop/web:
    role:
      policy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: elasticfilesystem:ClientMount
            Resource: ${{ FileSystem/shared.arn }}

charts:
  argo-cd:
    chart: argo-cd
    repository: https://argoproj.github.io/argo-helm
    version: 10.1.1
    namespace: argocd
    createNamespace: true

# What the apps' own charts need to know of the platform.
manifests:
  hand-over:
    dependsOn: [Chart/argo-cd]
    objects:
      - apiVersion: v1
        kind: ConfigMap
        metadata: { name: platform, namespace: argocd }
        data:
          vpcId: ${{ cluster.vpcId }}
          webRole: ${{ IamRole/shop/web.arn }}

# The daemon hears of hand edits in AWS as they are made, and says who made them.
driftEvents: {}
