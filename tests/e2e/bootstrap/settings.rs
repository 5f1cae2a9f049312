//! Each family of settings reaches AWS or the cluster, and causes no difference afterwards.

use fitout_sandbox::Cluster;
use serde_json::{Value, json};

use super::ONE_GROUP;
use super::live::{self, each, list, sorted, tags, text};
use crate::harness::{World, stack};

#[test]
fn node_group_settings_reach_eks_and_the_launch_template() {
    let world = World::new("");
    world.upgrade_cluster(&Cluster::demo(), "1.30");
    let key = world.make_kms_key();
    let subnet = world.network(&Cluster::demo()).spare_subnet;
    world.write(&stack(&format!(
        "tags: {{Team: all, Audited: yes}}
nodeRole: {{policyArns: [CloudWatchAgentServerPolicy]}}
nodeGroups:
  arm:
    instanceTypes: [m7g.large]
    capacityType: ON_DEMAND
    version: 1.30
    subnets: [{subnet}]
    scaling: {{min: 0, desired: 1, max: 3}}
    disk: {{size: 100, iops: 4000, throughput: 250, kmsKey: '{key}'}}
    metadata: {{hopLimit: 1}}
    labels: {{code: 0042}}
    taints: [{{key: only, value: true, effect: NO_SCHEDULE}}]
    tags: {{Team: arm}}
fileSystems: {{shared: }}"
    )));
    world.run("apply --yes").exits(0);
    let group = live::group(&world, "arm");
    assert_eq!([&group["amiType"], &group["version"]], ["AL2023_ARM_64_STANDARD", "1.30"]);
    assert_eq!(group["subnets"], json!([subnet]));
    assert_eq!([&group["labels"]["code"], &group["taints"][0]["value"]], ["0042", "true"]);
    assert_eq!([&group["tags"]["Team"], &group["tags"]["Audited"]], ["arm", "yes"]);
    let data = live::template_data(&world, &group);
    let disk = &data["BlockDeviceMappings"][0]["Ebs"];
    assert_eq!([&disk["VolumeSize"], &disk["Iops"], &disk["Throughput"]], [100, 4000, 250]);
    assert_eq!(disk["KmsKeyId"], key);
    assert_eq!(data["MetadataOptions"]["HttpPutResponseHopLimit"], 1);
    for tagged in list(&data["TagSpecifications"]) {
        assert_eq!(tags(&tagged["Tags"]), json!({"Audited": "yes", "Team": "arm"}));
    }
    assert_eq!(live::attached(&world, &live::role(&world, "nodes")).len(), 4);

    let targets = live::mount_targets(&world, &live::file_systems(&world)[0]);
    assert_eq!(list(&targets).len(), 4, "the group's zone is covered beside the cluster's three");

    world.edit("desired: 1", "desired: 3");
    world.run("plan --detailed-exitcode").exits(0);
}

#[test]
fn file_system_settings_reach_efs_and_the_order_of_subnets_means_nothing() {
    let world = World::new("");
    let network = world.network(&Cluster::demo());
    let params = json!({"VpcId": network.vpc, "GroupName": "backup", "Description": "Backup hosts"});
    let peer = text(&world.aws("ec2", "CreateSecurityGroup", params)["GroupId"]).to_owned();
    let key = world.make_kms_key();
    let (first, second) = (&network.private_subnets[0], &network.private_subnets[1]);
    world.write(&stack(&format!(
        "fileSystems:
  data:
    kmsKey: '{key}'
    performanceMode: maxIO
    throughputMode: provisioned
    provisionedThroughput: 64
    backup: false
    subnets: [{first}, {second}]
    allowCidrs: [10.9.1.2/16]
    allowSecurityGroups: [{peer}]
    storageClass: {{default: true, directoryPerms: 700}}"
    )));
    world.run("apply --yes").exits(0);
    let file_system = live::file_systems(&world).remove(0);
    assert_eq!([&file_system["KmsKeyId"], &file_system["PerformanceMode"]], [&key, "maxIO"]);
    assert_eq!(file_system["ProvisionedThroughputInMibps"], 64.0);
    assert_eq!(each(&live::mount_targets(&world, &file_system), "SubnetId"), sorted([first, second]));
    let rules = ["10.9.0.0/16", &peer, &network.cluster_security_group].map(|peer| format!("tcp 2049-2049 {peer}"));
    assert_eq!(live::ingress(&live::security_groups(&world)[0]), sorted(&rules));
    let class = live::storage_class(&world, "data");
    assert_eq!(class["parameters"]["directoryPerms"], "700");
    assert_eq!(class["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"], "true");
    world.assert_at_rest();

    world.edit(&format!("{first}, {second}"), &format!("{second}, {first}"));
    world.assert_at_rest();
    world.edit(second, &network.twin_subnet);
    world.run("plan").exits(1).says("are both in us-east-1a");
}

const WORKLOADS: &str = "
workloads:
  ebsCsi:
    namespace: storage
    createNamespace: true
    registry: mirror.example.com/aws
    images: {attacher: {repository: example.com/attacher, tag: v9}}
    logLevel: 4
    labels: {team: disks}
    annotations: {owner: ops}
    volumeAttachLimit: 20
    volumeTags: {Backup: daily}
    defaultFsType: xfs
    resizer: false
    role: {policyArns: [AmazonS3ReadOnlyAccess]}
    controller:
      replicas: 1
      serviceAccount: disks
      nodeSelector: {kubernetes.io/arch: amd64}
      resources: {driver: {requests: {cpu: 0.5, memory: 1024Mi}}}
    node: {tolerations: [{key: gpu, operator: Exists}]}
    patches: {Deployment/storage/ebs-csi-controller: {spec: {minReadySeconds: 0, revisionHistoryLimit: 3}}}
  efsCsi:
    role: {policy: {Version: 2012-10-17, Statement: [{Effect: Allow, Action: 'elasticfilesystem:*', Resource: '*'}]}}
  nodeTerminationHandler: {cordonOnly: true, node: {podAnnotations: {note: '${HOME}'}}}";

#[test]
fn workload_settings_reach_the_pods_and_the_roles() {
    let world = World::applied(&stack(&format!("{ONE_GROUP}{WORKLOADS}")));
    let controller = live::object(&world, "/apis/apps/v1/namespaces/storage/deployments/ebs-csi-controller");
    assert_eq!([&controller["status"]["readyReplicas"], &controller["spec"]["revisionHistoryLimit"]], [1, 3]);
    assert_eq!(controller["metadata"]["labels"]["team"], "disks");
    assert_eq!(controller["metadata"]["annotations"]["owner"], "ops");
    let pod = &controller["spec"]["template"]["spec"];
    assert_eq!(each(&pod["containers"], "name"), ["csi-attacher", "csi-provisioner", "ebs-plugin", "liveness-probe"]);
    let images = each(&pod["containers"], "image");
    assert_eq!(images[0], "example.com/attacher:v9");
    assert!(images[1..].iter().all(|image| image.starts_with("mirror.example.com/aws/")), "{images:?}");
    assert_eq!(pod["containers"][0]["resources"], json!({"requests": {"cpu": "500m", "memory": "1Gi"}}));
    assert_eq!(pod["nodeSelector"]["kubernetes.io/arch"], "amd64");

    let node = live::object(&world, "/apis/apps/v1/namespaces/storage/daemonsets/ebs-csi-node");
    let handler = live::object(&world, "/apis/apps/v1/namespaces/kube-system/daemonsets/aws-node-termination-handler");
    for (workload, part) in [
        (&controller, r#""--v=4""#),
        (&controller, r#""--extra-tags=Backup=daily""#),
        (&controller, r#""--default-fstype=xfs""#),
        (&node, r#""--volume-attach-limit=20""#),
        (&node, r#"{"key":"gpu","operator":"Exists"}"#),
        (&handler, r#"{"name":"CORDON_ONLY","value":"true"}"#),
        (&handler, r#""note":"${HOME}""#),
    ] {
        assert!(workload["spec"].to_string().contains(part), "no {part} in {:#}", workload["spec"]);
    }
    let policies = live::object(&world, "/apis/networking.k8s.io/v1/networkpolicies");
    let namespaces: Vec<_> = list(&policies["items"]).iter().map(|it| &it["metadata"]["namespace"]).collect();
    assert_eq!(namespaces, ["storage"; 2]);

    let (ebs, efs) = (live::role(&world, "ebs-csi"), live::role(&world, "efs-csi"));
    assert_eq!(live::role_of_account(&world, "storage", "disks"), ebs["Arn"]);
    assert!(ebs["AssumeRolePolicyDocument"].to_string().contains("system:serviceaccount:storage:disks"));
    assert_eq!(live::attached(&world, &ebs), ["AmazonEBSCSIDriverPolicyV2", "AmazonS3ReadOnlyAccess"]);
    assert_eq!(live::attached(&world, &efs), [""; 0], "a policy of one's own replaces the default");
    assert_eq!(own_policy(&world, &efs)["Statement"][0]["Action"], "elasticfilesystem:*");
    world.assert_at_rest();
}

fn own_policy(world: &World, role: &Value) -> Value {
    let params = json!({"RoleName": role["RoleName"], "PolicyName": "fitout"});
    world.aws("iam", "GetRolePolicy", params)["PolicyDocument"].take()
}

#[test]
fn a_policy_can_be_edited_more_than_five_times_and_its_spelling_never_counts() {
    let world = World::applied(&stack(
        "serviceAccounts:
  default/app:
    role:
      policy: {Version: 2012-10-17, Statement: [{Effect: Allow, Action: ['s3:GetObject'], Resource: 'arn:aws:s3:::v0'}]}
      extraTrust: [{Effect: Allow, Principal: {AWS: [123456789012]}, Action: ['sts:TagSession', 'sts:AssumeRole']}]",
    ));
    for version in 1..=6 {
        world.edit(&format!(":v{}", version - 1), &format!(":v{version}"));
        world.run("apply --yes").exits(0);
    }
    assert_eq!(live::actions(&world), ["PutRolePolicy"; 6]);
    let role = live::role(&world, "default/app");
    assert_eq!(own_policy(&world, &role)["Statement"][0]["Resource"], "arn:aws:s3:::v6");
    world.edit("['s3:GetObject']", "'s3:GetObject'");
    world.edit("'sts:TagSession', 'sts:AssumeRole'", "'sts:AssumeRole', 'sts:TagSession'");
    world.run("plan --detailed-exitcode").exits(0);
}

#[test]
fn in_china_every_arn_has_that_partition_and_long_names_are_shortened() {
    let (name, long) = ("c".repeat(100), "g".repeat(62));
    let cluster = Cluster::named(&name).region("cn-north-1");
    let group = "{instanceTypes: [m6i.large], scaling: {min: 0, max: 1}, role: }";
    let world = World::new(&format!(
        "apiVersion: fitout/v1\ncluster: {{name: {name}, region: cn-north-1}}
nodeGroups: {{{long}a: {group}, {long}b: {group}}}\nworkloads: {{ebsCsi: }}"
    ));
    world.add_cluster(&cluster);
    world.run("apply --yes").exits(0);
    let writes = world.writes();
    let of = |action: &str| writes.iter().filter(|call| call.action == action).collect::<Vec<_>>();
    for call in &writes {
        assert!(!call.params.to_string().contains("arn:aws:"), "{call:#?}");
    }
    assert_eq!(of("CreateRole").iter().map(|call| call.resource.len()).collect::<Vec<_>>(), [64; 3]);
    assert_eq!(of("CreateNodegroup").iter().map(|call| call.resource.len()).collect::<Vec<_>>(), [63; 2]);
    assert_eq!(of("CreateOpenIDConnectProvider")[0].params["ClientIDList"], json!(["sts.amazonaws.com"]));
    assert_eq!(of("CreateRole").iter().filter(|it| it.params.to_string().contains("ec2.amazonaws.com.cn")).count(), 2);
    let role = live::role_of_account(&world, "kube-system", "ebs-csi-controller-sa");
    assert!(text(&role).starts_with("arn:aws-cn:iam::123456789012:role/"), "{role}");
    world.assert_at_rest();

    world.edit("workloads:", "irsaAudience: sts.amazonaws.com.cn\nworkloads:");
    let changes = world.run("plan -o json").exits(0).says("sts.amazonaws.com.cn").listed("changes");
    assert_eq!(changes[..2], ["OidcProvider/cluster update safe", "IamRole/ebs-csi update safe"]);
}
