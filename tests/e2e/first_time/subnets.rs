//! Routes that change under a group, and what the file leaves to discovery.

use fitout_sandbox::Cluster;
use serde_json::{Value, json};

use super::{group, sorted, texts};
use crate::harness::{World, stack};
use crate::node_groups::support::Nodes;

/// The route table of the private subnets.
fn private_table(world: &World) -> Value {
    world.route_table_of(&world.network(&Cluster::demo()).private_subnets[0])
}

/// Routes the private subnets' traffic for this range to the internet gateway.
fn route_to_internet(world: &World, action: &str, key: &str, range: &str) {
    let gateway = world.aws("ec2", "DescribeInternetGateways", json!({}))["InternetGateways"][0].take();
    let table = private_table(world)["RouteTableId"].take();
    world.aws("ec2", action, json!({ "RouteTableId": table, key: range, "GatewayId": gateway["InternetGatewayId"] }));
}

#[test]
fn an_edit_of_routes_replaces_no_group_whether_made_or_adopted() {
    let keys = "nodeGroups:
  made: &group {instanceTypes: [m6i.large], scaling: {min: 2, max: 4}, subnetType: private}
  theirs: {<<: *group, name: theirs}";
    let world = World::new(&stack(keys));
    world.make_group("theirs", json!({}));
    world.run("apply --yes --adopt --allow safe").exits(0);
    route_to_internet(&world, "ReplaceRoute", "DestinationCidrBlock", "0.0.0.0/0");
    world.assert_at_rest();
}

#[test]
fn removing_the_subnet_type_of_a_public_group_replaces_it() {
    let world = World::applied(&stack(&group("subnetType: public")));
    world.edit("subnetType: public", "");
    world.run("plan").exits(0).says("replace (disruptive)").says(r#"subnetType: "public" -> "private""#);
}

#[test]
fn only_a_default_route_for_ipv4_makes_a_subnet_public() {
    let world = World::new(&stack(&group("")));
    route_to_internet(&world, "CreateRoute", "DestinationIpv6CidrBlock", "::/0");
    route_to_internet(&world, "CreateRoute", "DestinationCidrBlock", "203.0.113.0/24");
    world.run("doctor").exits(0);
    world.run("apply --yes").exits(0);
    assert_eq!(texts(&world.group("main")["subnets"]), sorted(world.network(&Cluster::demo()).private_subnets));
}

#[test]
fn a_successor_stays_where_a_group_works_and_any_move_is_shown() {
    let world = World::new(&stack(""));
    let private = world.network(&Cluster::demo()).private_subnets;
    let pinned = format!("subnets: [{}]", private[0]);
    world.write(&stack(&group(&pinned)));
    world.run("apply --yes").exits(0);
    // The group's subnet loses its default route, and the others keep theirs.
    let mut associations = private_table(&world)["Associations"].as_array().unwrap().clone().into_iter();
    let own = associations.find(|it| it["SubnetId"] == private[0]).unwrap();
    world.aws("ec2", "DisassociateRouteTable", json!({ "AssociationId": own["RouteTableAssociationId"] }));

    world.write(&stack(&group("instanceTypes: [m7i.large]")));
    let shown = format!("subnets: {} -> {}", json!([private[0]]), json!(sorted(private.clone())));
    world.run("plan").exits(0).says(&shown);
}
