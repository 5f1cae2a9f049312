//! Why a key of eksctl's has no place in a stack file.

/// Keys, separated by spaces, and their reason.
const REASONS: [(&str, &str); 9] = [
    (
        "version availabilityZones localZones vpc kubernetesNetworkConfig privateCluster cloudWatch secretsEncryption \
         outpost zonalShiftConfig autoModeConfig remoteNetworkConfig upgradePolicy deletionProtection serviceRoleARN \
         serviceRolePermissionsBoundary authenticationMode bootstrapClusterCreatorAdminPermissions identityProviders \
         vpcResourceControllerPolicy controlPlaneScalingConfig",
        "belongs to the control plane or its network, which fitout never changes",
    ),
    ("nodeGroups", "self-managed groups are not supported; describe a managed group under `nodeGroups` instead"),
    (
        "fargateProfiles fargatePodExecutionRoleARN fargatePodExecutionRolePermissionsBoundary karpenter gitops git",
        "fitout does not manage this; it stays as it is",
    ),
    ("iamIdentityMappings", "fitout does not edit aws-auth; use `accessEntries`"),
    ("instanceSelector", "fitout does not search for instance types; list them under `instanceTypes`"),
    ("overrideBootstrapCommand", "fitout writes the node's configuration itself; see `kubelet` and `scripts`"),
    ("publicKey publicKeyPath", "fitout uploads no key; give the name of the EC2 key pair as `sshKey`"),
    ("sourceSecurityGroupIds", "fitout opens no SSH port; add a group that does to `securityGroups`"),
    (
        "additionalVolumes addonsConfig annotations asgSuspendProcesses autoApplyPodIdentityAssociations \
         capacityReservation containerRuntime disableSessionTags ebsOptimized efaEnabled enableAdminContainer \
         enableDetailedMonitoring forceUpdateVersion instanceMarketOptions instanceName instancePrefix \
         instanceProfileARN kubeletExtraConfig maxParallelNodesRepairedCount maxParallelNodesRepairedPercentage \
         maxUnhealthyNodeThresholdCount maxUnhealthyNodeThresholdPercentage namespaceConfig nodeRepairConfigOverrides \
         outpostARN owners placement propagateASGTags publishers resolveConflicts targetRoleARN types volumeName \
         withLocal withShared",
        "a stack file has no such setting",
    ),
];

pub(super) fn left_out(key: &str) -> &'static str {
    let known = REASONS.iter().find(|(keys, _)| keys.split(' ').any(|known| known == key));
    known.map_or("unknown key, or a value of an unexpected form", |(_, reason)| reason)
}
