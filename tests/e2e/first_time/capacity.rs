//! The node groups that real repositories have, and the defaults that keep one from failing.

use fitout_sandbox::{Cluster, Fault};
use serde_json::json;

use super::{assert_foreseen, assert_works, group, sorted, texts};
use crate::harness::{World, stack};
use crate::node_groups::support::{Nodes, name, text};

#[test]
fn volumes_monitoring_and_node_settings_go_into_the_template_and_a_change_rolls() {
    let world = World::new(&stack(""));
    let settings = "additionalVolumes: {/dev/sdf: {size: 100}}, detailedMonitoring: true, kubelet: {maxPods: 58}, \
        capacityReservation: {preference: none}, nodeConfig: {instance: {localStorage: {strategy: RAID0}}}";
    assert_works(&world, &group(settings));
    let data = world.template(&world.group("main"));
    let disks = data["BlockDeviceMappings"].as_array().unwrap().iter();
    let disks: Vec<_> =
        disks.map(|it| json!([it["DeviceName"], it["Ebs"]["VolumeSize"], it["Ebs"]["Encrypted"]])).collect();
    assert_eq!(disks, [json!(["/dev/xvda", 20, true]), json!(["/dev/sdf", 100, true])]);
    assert_eq!(data["Monitoring"]["Enabled"], true);
    assert_eq!(data["CapacityReservationSpecification"], json!({ "CapacityReservationPreference": "none" }));

    world.edit("size: 100", "size: 200");
    world.edit("RAID0", "Mount");
    let plan =
        world.run("plan --show-sensitive").exits(0).says("additionalVolumes./dev/sdf").says("RAID0").says("Mount");
    assert!(!plan.stdout.contains("disk.size") && !plan.stdout.contains("maxPods"), "{}", plan.stdout);
    assert_eq!(world.run("apply --yes -o json").exits(0).listed("changes"), ["NodeGroup/main roll disruptive"]);
    world.assert_at_rest();
}

#[test]
fn efa_takes_every_network_card_in_a_placement_group_on_reserved_capacity() {
    let world = World::new(&stack(""));
    world.aws("ec2", "CreatePlacementGroup", json!({ "GroupName": "tight", "Strategy": "cluster" }));
    let capacity = json!({
        "InstanceType": "p4d.24xlarge", "AvailabilityZone": "us-east-1b", "InstancePlatform": "Linux/UNIX", "InstanceCount": 2,
    });
    let id =
        text(&world.aws("ec2", "CreateCapacityReservation", capacity)["CapacityReservation"]["CapacityReservationId"]);
    let settings =
        format!("instanceTypes: [p4d.24xlarge], efa: true, placementGroup: tight, capacityReservation: {{id: {id}}}");
    assert_foreseen(&world, &group(&format!("{settings}, zones: [us-east-1a]")), "`zones: [us-east-1b]`");
    assert_works(&world, &group(&format!("{settings}, zones: [us-east-1b]")));

    let (data, own_group) =
        (world.template(&world.group("main")), world.network(&Cluster::demo()).cluster_security_group);
    let cards = data["NetworkInterfaces"].as_array().unwrap().iter();
    let cards: Vec<_> =
        cards.map(|it| json!([it["NetworkCardIndex"], it["DeviceIndex"], it["InterfaceType"], it["Groups"]])).collect();
    let wanted = [(0, 0), (1, 1), (2, 1), (3, 1)].map(|(card, device)| json!([card, device, "efa", [own_group]]));
    assert_eq!(cards, wanted);
    assert_eq!(data["Placement"]["GroupName"], "tight");
}

#[test]
fn a_selector_is_resolved_once_and_a_change_of_it_or_of_the_subnet_type_replaces() {
    let world = World::new(&stack(""));
    assert_works(&world, &group("instanceSelector: {vcpus: 2, memory: 8, cpuArchitecture: arm64}, subnetType: public"));
    let (first, network) = (world.group("main"), world.network(&Cluster::demo()));
    let types = texts(&first["instanceTypes"]);
    assert!(types.contains(&"m7g.large".into()) && !types.contains(&"m6i.large".into()), "{types:?}");
    assert!(text(&first["instanceTypes"][0]).starts_with('m'), "{first}");
    assert_eq!(first["amiType"], "AL2023_ARM_64_STANDARD");
    assert_eq!(texts(&first["subnets"]), sorted(network.public_subnets));

    for (from, to, field) in [("memory: 8", "memory: 4", "instanceSelector"), ("public", "private", "subnetType")] {
        let before = name(&world.group("main"));
        world.edit(from, to);
        world.run("apply --yes").exits(0).says(field);
        assert_ne!(name(&world.group("main")), before);
    }
    assert!(texts(&world.group("main")["instanceTypes"]).contains(&"c7g.large".into()));
    assert_eq!(texts(&world.group("main")["subnets"]), sorted(network.private_subnets));
    world.edit("memory: 4", "memory: 3");
    world.run("plan").exits(1).says("no current instance type");
}

#[test]
fn default_subnets_leave_out_the_zones_that_lack_the_type() {
    let world = World::new(&stack(""));
    assert_works(&world, &group("instanceTypes: [p4de.24xlarge]"));
    assert_eq!(texts(&world.group("main")["subnets"]), world.network(&Cluster::demo()).private_subnets[1..2]);
}

#[test]
fn a_large_custom_image_keeps_its_own_size() {
    let world = World::new(&stack(""));
    let disk = json!([{ "DeviceName": "/dev/sda1", "Ebs": { "VolumeSize": 60 } }]);
    let image = json!({ "Name": "large", "RootDeviceName": "/dev/sda1", "BlockDeviceMappings": disk });
    let image = text(&world.aws("ec2", "RegisterImage", image)["ImageId"]);
    assert_works(&world, &group(&format!("ami: {{id: {image}}}")));
    let root = &world.template(&world.group("main"))["BlockDeviceMappings"][0];
    assert_eq!((&root["DeviceName"], &root["Ebs"]["VolumeSize"]), (&json!("/dev/sda1"), &json!(null)));
}

#[test]
fn a_script_that_is_not_ascii_is_encoded_but_no_group_rolls_for_that_alone() {
    use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
    let world = World::applied(&stack(&group("scripts: ['echo café']")));
    let (live, script) = (world.group("main"), "#!/bin/bash\necho café");
    let mut data = world.template(&live);
    let sent = String::from_utf8(BASE64.decode(text(&data["UserData"])).unwrap()).unwrap();
    let encoded = format!("Content-Transfer-Encoding: base64\n\n{}", BASE64.encode(script));
    assert!(sent.is_ascii() && sent.contains(&encoded), "{sent}");

    // As version 0.1.0 made it.
    data["UserData"] = BASE64.encode(sent.replace(&encoded, &format!("\n{script}"))).into();
    let id = &live["launchTemplate"]["id"];
    world.aws("ec2", "CreateLaunchTemplateVersion", json!({ "LaunchTemplateId": id, "LaunchTemplateData": data }));
    world.eks("UpdateNodegroupVersion", &name(&live), json!({ "launchTemplate": { "id": id, "version": "2" } }));
    world.settle();
    world.run("plan --detailed-exitcode").exits(0).says("may not have run as written");
    world.edit("café", "thé");
    assert_eq!(world.run("plan -o json").listed("changes"), ["NodeGroup/main roll disruptive"]);
}

#[test]
fn the_copy_that_eks_keeps_of_a_template_is_never_deleted() {
    let world = World::applied(&stack(&group("")));
    let mut tags = world.aws("ec2", "DescribeLaunchTemplates", json!({}))["LaunchTemplates"][0]["Tags"].take();
    tags.as_array_mut().unwrap().push(json!({ "Key": "eks:nodegroup-name", "Value": name(&world.group("main")) }));
    let copy = world.make_template("eks-0a1b2c3d", json!({ "KeyName": "any" }));
    world.aws("ec2", "CreateTags", json!({ "Resources": [copy], "Tags": tags }));
    world.assert_at_rest();
}

#[test]
fn limits_of_node_repair_are_kept_and_an_ami_can_join_by_its_own_script() {
    use base64::prelude::{BASE64_STANDARD as BASE64, Engine};
    let world = World::new(&stack(""));
    let settings = "ami: {id: ami-0a1b2c3d4e5f60718, joinsByScript: true}, scripts: ['/etc/eks/bootstrap.sh demo'], \
        nodeRepair: true, nodeRepairLimits: {maxParallelNodesRepairedCount: 2, overrides: [{repairAction: Reboot, \
        nodeMonitoringCondition: NetworkingReady, nodeUnhealthyReason: InterfaceNotUp, minRepairWaitTimeMins: 20}]}";
    assert_works(&world, &group(settings));
    let sent =
        String::from_utf8(BASE64.decode(text(&world.template(&world.group("main"))["UserData"])).unwrap()).unwrap();
    assert!(sent.contains("bootstrap.sh") && !sent.contains("NodeConfig"), "{sent}");

    world.edit("RepairedCount: 2", "RepairedCount: 3");
    assert_eq!(world.run("apply --yes -o json").exits(0).listed("changes"), ["NodeGroup/main update safe"]);
    let repair = &world.group("main")["nodeRepairConfig"];
    assert_eq!((&repair["enabled"], &repair["maxParallelNodesRepairedCount"]), (&json!(true), &json!(3)));
    assert_eq!(repair["nodeRepairConfigOverrides"][0]["repairAction"], "Reboot");
}

#[test]
fn an_adopted_group_is_held_to_its_selector() {
    let world = World::new(&stack(&group("instanceSelector: {vcpus: 16, memory: 64}, name: ng")));
    world.make_group("ng", json!({}));
    world.run("plan --adopt").exits(0).says("replace (disruptive)");
    world.edit("vcpus: 16, memory: 64", "vcpus: 2, memory: 8");
    world.run("apply --yes --adopt --allow safe").exits(0);
    assert_eq!(world.group_names(), ["ng"]);
    world.assert_at_rest();
    world.edit("memory: 8", "memory: 4");
    assert_eq!(world.planned(), ["NodeGroup/main replace disruptive"]);
}

#[test]
fn a_template_that_no_group_runs_does_not_pin_the_size_of_the_disk() {
    let world = World::new(&stack(""));
    let disk = json!([{ "DeviceName": "/dev/xvda", "Ebs": { "VolumeSize": 60 } }]);
    let image = world.aws("ec2", "RegisterImage", json!({ "Name": "large", "BlockDeviceMappings": disk }));
    world.write(&stack(&group(&format!("ami: {{id: {}}}, disk: {{size: 60}}", image["ImageId"]))));
    // As 0.1.0 left it: a template of 20 GiB, and no group.
    world.inject(Fault::deny().on("eks", "CreateNodegroup"));
    world.run("apply --yes").exits(1);
    world.clear_faults();
    let id = world.aws("ec2", "DescribeLaunchTemplates", json!({}))["LaunchTemplates"][0]["LaunchTemplateId"].take();
    let disk = json!([{ "DeviceName": "/dev/xvda", "Ebs": { "VolumeSize": 20 } }]);
    let data = json!({ "ImageId": image["ImageId"], "BlockDeviceMappings": disk });
    let version =
        json!({ "LaunchTemplateId": id, "VersionDescription": "Managed by fitout", "LaunchTemplateData": data });
    world.aws("ec2", "CreateLaunchTemplateVersion", version);

    world.edit(", disk: {size: 60}", "");
    world.run("apply --yes").exits(0);
    world.assert_at_rest();
}
