//! The security group that `sshFrom` brings.

use fitout_sandbox::Cluster;
use serde_json::{Value, json};

use super::{assert_works, group, texts};
use crate::harness::{World, stack};
use crate::node_groups::support::{Nodes, text};

const OPEN: &str = "sshFrom: [10.0.0.0/16], ";

fn ssh_groups(world: &World) -> Vec<Value> {
    let marked = json!({ "Filters": [{ "Name": "tag:fitout:name", "Values": ["ssh/main"] }] });
    world.aws("ec2", "DescribeSecurityGroups", marked)["SecurityGroups"].as_array().unwrap().clone()
}

#[test]
fn the_port_opens_with_the_group_and_its_sources_change_without_a_roll() {
    let world = World::new(&stack(""));
    assert_works(&world, &group(&format!("{OPEN}metadata: {{tokensRequired: false}}")));
    let (data, live) = (world.template(&world.group("main")), ssh_groups(&world).remove(0));
    let groups = texts(&data["SecurityGroupIds"]);
    assert!(groups.len() == 2 && groups.contains(&text(&live["GroupId"])), "{groups:?}");
    let rule = &live["IpPermissions"][0];
    assert_eq!(
        json!([rule["FromPort"], rule["ToPort"], rule["IpRanges"][0]["CidrIp"]]),
        json!([22, 22, "10.0.0.0/16"])
    );
    assert_eq!(data["MetadataOptions"]["HttpTokens"], "optional");

    for (from, to, impact) in [("0.0/16", "1.0/24", "safe"), ("10.0.1.0/24", "0.0.0.0/0", "disruptive")] {
        world.edit(from, to);
        let changes = world.run("apply --yes -o json").exits(0).listed("changes");
        assert_eq!(changes, [format!("SecurityGroup/ssh/main update {impact}")]);
    }
    world.run("destroy --yes").exits(0);
    assert_eq!(ssh_groups(&world).len(), 0);
}

#[test]
fn the_security_group_comes_before_a_roll_and_goes_only_after_one() {
    let keys = |ssh| stack(&format!("{}\nunattended: {{allow: [delete], pruneAfter: 0s}}", group(ssh)));
    let world = World::applied(&keys(""));
    world.write(&keys(OPEN));
    let added = world.run("apply --yes -o json").exits(0).listed("changes");
    assert_eq!(added, ["SecurityGroup/ssh/main create safe", "NodeGroup/main roll disruptive"]);

    world.write(&keys("ssm: false"));
    world.run("repair").exits(2).says("it goes after NodeGroup/main");
    assert_eq!(ssh_groups(&world).len(), 1);
    world.run("apply --yes").exits(0);
    assert_eq!(ssh_groups(&world).len(), 0);
    world.assert_at_rest();
}

#[test]
fn another_tools_template_with_a_security_group_of_its_own_is_adopted_in_place() {
    let world = World::new(&stack(&format!("nodeGroups: {{{}}}", ["open", "shut"].map(entry).join(", "))));
    let network = world.network(&Cluster::demo());
    let theirs = json!({ "GroupName": "eksctl-ssh", "Description": "SSH", "VpcId": network.vpc });
    let theirs = text(&world.aws("ec2", "CreateSecurityGroup", theirs)["GroupId"]);
    let both = [network.cluster_security_group, theirs];
    for (name, groups) in [("open", &both[..]), ("shut", &both[..1])] {
        let id = world.make_template(name, json!({ "SecurityGroupIds": groups }));
        world.make_group(name, json!({ "launchTemplate": { "id": id, "version": "1" } }));
    }
    let mut changes = world.run("plan --adopt -o json").exits(0).listed("changes");
    changes.retain(|change| !change.ends_with("safe"));
    assert_eq!(changes, ["NodeGroup/shut replace disruptive"]);

    world.edit(&entry("shut"), "");
    world.run("apply --yes --adopt --allow safe").exits(0).says("`sshFrom` takes effect once it is replaced");
    world.assert_at_rest();
}

fn entry(name: &str) -> String {
    format!("{name}: {{name: {name}, {OPEN}instanceTypes: [m6i.large], scaling: {{min: 2, max: 4}}}}")
}
