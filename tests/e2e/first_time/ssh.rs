//! The security group that `sshFrom` brings.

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

    world.edit("10.0.0.0/16", "10.1.0.0/16");
    assert_eq!(world.run("apply --yes -o json").exits(0).listed("changes"), ["SecurityGroup/ssh/main update safe"]);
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
