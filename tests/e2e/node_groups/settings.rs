//! Each setting reaches AWS, and is followed by an empty plan.

use fitout_sandbox::Cluster;
use serde_json::json;

use super::support::{Nodes, main_group, name, text};
use crate::harness::{World, stack};

#[test]
fn the_ami_type_follows_from_family_and_instance_types() {
    let cases = [
        ("m6i.large", "al2023", "AL2023_x86_64_STANDARD"),
        ("m7g.large", "al2023", "AL2023_ARM_64_STANDARD"),
        ("g5.xlarge", "al2023", "AL2023_x86_64_NVIDIA"),
        ("g5g.xlarge", "al2023", "AL2023_ARM_64_NVIDIA"),
        ("inf2.xlarge", "al2023", "AL2023_x86_64_NEURON"),
        ("m6i.large", "bottlerocket", "BOTTLEROCKET_x86_64"),
        ("m7g.large", "bottlerocket", "BOTTLEROCKET_ARM_64"),
        ("g5.xlarge", "bottlerocket", "BOTTLEROCKET_x86_64_NVIDIA"),
    ];
    let entries = cases.iter().enumerate().map(|(at, (instance, family, _))| {
        let ami = format!("{{family: {family}, release: latest}}");
        format!(
            "  g{at}: {{instanceTypes: [{instance}], ami: {ami}, scaling: {{min: 0, max: 1}}, disk: {{size: 70}}}}\n"
        )
    });
    let world = World::applied(&stack(&format!("nodeGroups:\n{}", entries.collect::<String>())));
    for (at, (_, family, ami_type)) in cases.into_iter().enumerate() {
        let group = world.group(&format!("g{at}"));
        assert_eq!(group["amiType"], ami_type);
        let template = world.template(&group);
        let disks = template["BlockDeviceMappings"].as_array().unwrap();
        let enlarged = disks.iter().find(|disk| disk["Ebs"]["VolumeSize"] == 70).unwrap();
        assert_eq!(enlarged["DeviceName"], if family == "bottlerocket" { "/dev/xvdb" } else { "/dev/xvda" });
    }
    world.assert_at_rest();
}

#[test]
fn every_setting_reaches_the_group_its_template_and_its_role() {
    let world = World::new("");
    let network = world.network(&Cluster::demo());
    let params = json!({ "GroupName": "extra", "Description": "extra", "VpcId": network.vpc });
    let extra = text(&world.aws("ec2", "CreateSecurityGroup", params)["GroupId"]);
    let key = world.make_kms_key();
    world.make_key_pair("ops");
    let boundary = "arn:aws:iam::aws:policy/PowerUserAccess";
    world.write(&stack(&format!(
        "tags: {{team: core}}
nodeGroups:
  main:
    instanceTypes: [t3.large, t3a.large]
    capacityType: spot
    scaling: {{min: 1, desired: 2, max: 3}}
    zones: [us-east-1a, us-east-1c]
    version: 1.34
    ami: {{release: 1.34.1-20260101}}
    labels: {{tier: '0042'}}
    taints: [{{key: dedicated, effect: NoSchedule}}]
    tags: {{cost: web}}
    disk: {{size: 80, type: gp3, iops: 4000, throughput: 250, kmsKey: '{key}'}}
    securityGroups: [{extra}]
    sshKey: ops
    ssm: true
    metadata: {{hopLimit: 1, tags: true}}
    cpuCredits: unlimited
    role: {{policyArns: [AmazonS3ReadOnlyAccess], permissionsBoundary: '{boundary}'}}
    update: {{maxUnavailablePercentage: 25, strategy: minimal}}
    nodeRepair: true"
    )));
    world.run("apply --yes").exits(0);

    let group = world.group("main");
    assert_eq!(group["capacityType"], "SPOT");
    assert_eq!(group["scalingConfig"], json!({ "minSize": 1, "desiredSize": 2, "maxSize": 3 }));
    assert_eq!(group["releaseVersion"], "1.34.1-20260101");
    assert_eq!(group["labels"], json!({ "tier": "0042", "fitout/node-group": "main" }));
    assert_eq!(group["taints"], json!([{ "key": "dedicated", "effect": "NO_SCHEDULE" }]));
    assert_eq!(group["updateConfig"], json!({ "maxUnavailablePercentage": 25, "updateStrategy": "MINIMAL" }));
    assert_eq!(group["nodeRepairConfig"]["enabled"], true);
    let mut subnets = [&network.private_subnets[0], &network.private_subnets[2]];
    subnets.sort();
    assert_eq!(group["subnets"], json!(subnets));

    let template = world.template(&group);
    let disk = &template["BlockDeviceMappings"][0]["Ebs"];
    let shown = ["VolumeSize", "VolumeType", "Iops", "Throughput", "Encrypted", "KmsKeyId"].map(|field| &disk[field]);
    assert_eq!(json!(shown), json!([80, "gp3", 4000, 250, true, key]));
    let mut security_groups = [&extra, &network.cluster_security_group];
    security_groups.sort();
    assert_eq!(template["SecurityGroupIds"], json!(security_groups));
    assert_eq!(template["KeyName"], "ops");
    assert_eq!(template["MetadataOptions"]["HttpPutResponseHopLimit"], 1);
    assert_eq!(template["MetadataOptions"]["InstanceMetadataTags"], "enabled");
    assert_eq!(template["CreditSpecification"]["CpuCredits"], "unlimited");
    for kind in ["instance", "volume"] {
        let specification = template["TagSpecifications"].as_array().unwrap().iter();
        let tags: Vec<_> = specification.filter(|it| it["ResourceType"] == kind).map(|it| &it["Tags"]).collect();
        assert_eq!(json!(tags), json!([[{ "Key": "cost", "Value": "web" }, { "Key": "team", "Value": "core" }]]));
    }

    let role = json!({ "RoleName": text(&group["nodeRole"]).rsplit('/').next() });
    let attached = world.aws("iam", "ListAttachedRolePolicies", role.clone()).to_string();
    for policy in ["AmazonSSMManagedInstanceCore", "AmazonS3ReadOnlyAccess", "AmazonEKSWorkerNodePolicy"] {
        assert!(attached.contains(policy), "{attached}");
    }
    assert_eq!(world.aws("iam", "GetRole", role)["Role"]["PermissionsBoundary"]["PermissionsBoundaryArn"], boundary);
    world.assert_at_rest();

    world.edit("[t3.large, t3a.large]", "[t3a.large, t3.large]");
    assert_eq!(world.planned(), [""; 0], "on spot, the order of types means nothing");
}

#[test]
fn metadata_options_are_spelt_out_and_the_template_version_is_a_number() {
    let world = World::new("");
    let role = world.make_role("existing");
    world.write(&main_group(&format!("role: {{arn: '{role}'}}")));
    world.run("apply --yes").exits(0);
    assert_eq!(world.actions(), ["CreateLaunchTemplate", "CreateNodegroup"]);
    let group = world.group("main");
    let created = &world.sent("CreateNodegroup")[0];
    assert_eq!(created["launchTemplate"], json!({ "id": group["launchTemplate"]["id"], "version": "1" }));
    assert_eq!(created["nodeRole"], role);
    let metadata = &world.template(&group)["MetadataOptions"];
    assert_eq!((&metadata["HttpTokens"], &metadata["HttpPutResponseHopLimit"]), (&json!("required"), &json!(2)));

    // What was discovered at creation moves nothing later.
    world.publish_release();
    world.upgrade_cluster(&Cluster::demo(), "1.35");
    world.run("plan").exits(0).says("runs 1.34 and trails the control plane's 1.35");
    world.assert_at_rest();
}

#[test]
fn a_cluster_whose_groups_are_all_empty_gets_its_drivers_and_waits_for_nodes() {
    let groups = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 0, max: 2}}}";
    let world = World::new(&stack(&format!("{groups}\nworkloads: {{ebsCsi: {{}}}}")));
    world.run("apply --yes").exits(0).says("waiting for nodes");
    let account = world.kube_get("/api/v1/namespaces/kube-system/serviceaccounts/ebs-csi-controller-sa").unwrap();
    let role = text(&account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"]);
    assert_ne!(world.group("main")["nodeRole"], role, "the controller does not lean on the node role");
    world.assert_at_rest();
}

#[test]
fn renaming_an_entry_rolls_and_replaces_nothing() {
    let world = World::applied(&main_group("role: {policyArns: [AmazonS3ReadOnlyAccess]}, tags: {a: b}"));
    let before = name(&world.group("main"));
    let nodes = world.nodes_of(&before);
    world.edit("main: {", "general: {formerName: main, ");
    world.run("apply --yes --allow safe").exits(0);
    world.edit("formerName: main, ", "");
    let group = world.group("general");
    assert_eq!((name(&group), world.nodes_of(&before)), (before, nodes));
    assert_eq!(group["labels"]["fitout/node-group"], "general");
    world.run("apply --yes --allow safe").exits(0);
    world.assert_at_rest();
}

#[test]
fn a_name_in_the_file_is_kept_to_the_letter() {
    let world = World::applied(&main_group("name: workers-blue"));
    assert_eq!(world.group_names(), ["workers-blue"]);
    world.edit("workers-blue", "workers");
    assert_eq!(world.planned(), ["NodeGroup/main replace disruptive"]);
    world.edit("workers", "workers-blue");

    // The name is taken while its successor is made.
    world.change_instance_type();
    world.run("apply --yes").exits(0);
    assert!(name(&world.group("main")).starts_with("workers-blue-"));
    world.assert_at_rest();
}
