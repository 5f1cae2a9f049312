---
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig

metadata:
  name: shop
  region: eu-central-1
  version: "1.31"
  tags:
    team: platform
    owners: a,b

vpc:
  subnets:
    private:
      private-a: { id: subnet-0aaaaaaaaaaaaaaaa }

iam:
  withOIDC: true
  serviceAccounts:
    - metadata: { name: aws-load-balancer-controller, namespace: kube-system }
      wellKnownPolicies: { awsLoadBalancerController: true }
    - metadata:
        name: cluster-autoscaler
        namespace: kube-system
        labels: { aws-usage: cluster-ops }
      wellKnownPolicies: { autoScaler: true, certManager: false }
      roleName: shop-autoscaler
    - metadata: { name: reports }
      roleOnly: true
      attachPolicyARNs:
        - arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess
        - arn:aws:iam::${ACCOUNT_ID}:policy/reports
      attachPolicy:
        Version: 2012-10-17
        Statement:
          - { Effect: Allow, Action: [sqs:SendMessage], Resource: "*" }
  podIdentityAssociations:
    - namespace: dns
      serviceAccountName: external-dns
      createServiceAccount: true
      wellKnownPolicies: { externalDNS: true }

accessConfig:
  authenticationMode: API_AND_CONFIG_MAP
  accessEntries:
    - principalARN: arn:aws:iam::111122223333:role/teams/Dev.Team
      kubernetesGroups: [viewers]
      accessPolicies:
        - policyARN: arn:aws:eks::aws:cluster-access-policy/AmazonEKSEditPolicy
          accessScope: { type: namespace, namespaces: [dev] }
        - policyARN: arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy
          accessScope: { type: cluster }

managedNodeGroups:
  - &general
    name: general
    instanceType: m6i.large
    desiredCapacity: 3
    minSize: 2
    maxSize: 6
    privateNetworking: true
    volumeSize: 50
    volumeType: gp3
    disableIMDSv1: true
    labels: { role: general, node-role.kubernetes.io/worker: "true" }
    updateConfig: { maxUnavailable: 2 }
    iam:
      withAddonPolicies: { autoScaler: true, cloudWatch: true, albIngress: true, fsx: false }
  - <<: *general
    name: rocket
    amiFamily: Bottlerocket
    labels: {}
    maxPodsPerNode: 40
    subnets: [private-a]
    bottlerocket:
      settings: { motd: hello }
    iam: { instanceRoleARN: "arn:aws:iam::111122223333:role/nodes" }
  - name: Spot-Batch
    spot: true
    instanceTypes: [c6i.large, c6a.large]
    minSize: 0
    maxSize: 20
    availabilityZones: [eu-central-1a]
    taints:
      - { key: batch, value: "true", effect: NoSchedule }
    ssh: { allow: true, publicKeyName: ops }
    preBootstrapCommands:
      - echo token=hunter2 >> /etc/environment
    propagateASGTags: true
    colour: blue
  - name: windows
    amiFamily: WindowsServer2022CoreContainer

nodeGroups:
  - name: legacy
    instanceType: m5.large

addons:
  - name: vpc-cni
    version: latest
    configurationValues: |-
      enableNetworkPolicy: "true"
    resolveConflicts: overwrite
  - name: coredns
    configurationValues: '{"replicaCount": 3}'
  - name: kube-proxy
    version: 1.31.0
  - name: aws-ebs-csi-driver
    podIdentityAssociations:
      - serviceAccountName: ebs-csi-controller-sa
        permissionPolicyARNs: [arn:aws:iam::aws:policy/service-role/AmazonEBSCSIDriverPolicy]

cloudWatch:
  clusterLogging: { enableTypes: ["*"] }
