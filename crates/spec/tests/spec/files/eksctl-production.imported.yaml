apiVersion: fitout/v1
cluster:
  name: shop
  region: eu-central-1
tags:
  team: platform
nodeGroups:
  general:
    name: general
    instanceTypes:
      - m6i.large
    scaling:
      min: 2
      max: 6
      desired: 3
    labels:
      role: general
    disk:
      size: 50
      type: gp3
    ssm: true
    role:
      policyArns:
        - CloudWatchAgentServerPolicy
      presets:
        - clusterAutoscaler
    update:
      maxUnavailable: 2
  rocket:
    name: rocket
    instanceTypes:
      - m6i.large
    scaling:
      min: 2
      max: 6
      desired: 3
    subnets:
      - subnet-0aaaaaaaaaaaaaaaa
    ami:
      family: bottlerocket
    disk:
      size: 50
      type: gp3
    bottlerocket:
      kubernetes:
        max-pods: 40
      motd: hello
    role:
      arn: arn:aws:iam::111122223333:role/nodes
    update:
      maxUnavailable: 2
  spot-batch:
    name: Spot-Batch
    instanceTypes:
      - c6i.large
      - c6a.large
    capacityType: spot
    scaling:
      min: 0
      max: 20
    zones:
      - eu-central-1a
    taints:
      - key: batch
        value: "true"
        effect: NoSchedule
    disk:
      size: 80
    sshKey: ops
    ssm: true
    scripts:
      - |-
        #!/bin/bash
        echo token=hunter2 >> /etc/environment
serviceAccounts:
  default/reports:
    create: false
    role:
      policyArns:
        - arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess
      policy:
        Statement:
          - Action:
              - sqs:SendMessage
            Effect: Allow
            Resource: "*"
        Version: "2012-10-17"
  dns/external-dns:
    identity: podIdentity
    role:
      presets:
        - externalDns
  kube-system/aws-load-balancer-controller: {}
  kube-system/cluster-autoscaler:
    labels:
      aws-usage: cluster-ops
    role:
      name: shop-autoscaler
      presets:
        - clusterAutoscaler
accessEntries:
  dev-team:
    principalArn: arn:aws:iam::111122223333:role/teams/Dev.Team
    groups:
      - viewers
    policies:
      - name: arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy
        namespaces:
          - dev
      - name: arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy
addons:
  aws-ebs-csi-driver:
    identity: podIdentity
    role:
      policyArns:
        - arn:aws:iam::aws:policy/service-role/AmazonEBSCSIDriverPolicy
    serviceAccount: kube-system/ebs-csi-controller-sa
  coredns:
    configurationValues:
      replicaCount: 3
  kube-proxy: {}
  vpc-cni:
    version: latest
    configurationValues:
      enableNetworkPolicy: "true"
    role:
      policyArns:
        - AmazonEKS_CNI_Policy
# metadata.version: belongs to the control plane or its network, which fitout never changes
# metadata.tags.owners: tags.owners: `a,b` is not a valid tag value: use up to 256 letters, digits, spaces and `_.:/=+-@`
# vpc: belongs to the control plane or its network, which fitout never changes
# iam.serviceAccounts[0].wellKnownPolicies.awsLoadBalancerController: fitout has no such preset; give the policy under the role's `policy` or `policyArns`
# iam.serviceAccounts[2].attachPolicyARNs[1]: serviceAccounts.default/reports.role.policyArns: `arn:aws:iam::${ACCOUNT_ID}:policy/reports` is not a policy ARN, or the name of an AWS-managed policy; fill in the variables first, with envsubst for example
# accessConfig.authenticationMode: belongs to the control plane or its network, which fitout never changes
# managedNodeGroups[0].labels.node-role.kubernetes.io/worker: nodeGroups.general.labels.node-role.kubernetes.io/worker: EKS refuses node labels under kubernetes.io, k8s.io and eks.amazonaws.com; use `node.kubernetes.io/` or your own prefix
# managedNodeGroups[0].iam.withAddonPolicies.albIngress: fitout has no such preset; give the policy under the role's `policy` or `policyArns`
# managedNodeGroups[2].privateNetworking: eksctl puts this group in public subnets and fitout's default is private ones; to keep those, list them under `subnets`
# managedNodeGroups[2].ssh.allow: fitout opens no SSH port; add a group that does to `securityGroups`, or use SSM
# managedNodeGroups[2].propagateASGTags: a stack file has no such setting
# managedNodeGroups[2].colour: unknown key, or a value of an unexpected form
# managedNodeGroups[3]: fitout cannot configure this group's AMI; describe it with a `launchTemplate` of your own
# nodeGroups: self-managed groups are not supported; describe a managed group under `nodeGroups` instead
# addons[0].resolveConflicts: a stack file has no such setting
# addons[2].version: addons.kube-proxy.version: `1.31.0` is not `default`, `latest` or a version such as `v1.19.2-eksbuild.1`
# cloudWatch: belongs to the control plane or its network, which fitout never changes
