//! Clusters as other tools and settings leave them.

use fitout_sandbox::{Cluster, Fault, Scenery};
use serde_json::json;

use super::{assert_foreseen, assert_works, group, sorted, texts};
use crate::harness::{STANDARD, World, stack};
use crate::node_groups::support::{Nodes, text};

const NETWORKING: &str = "addons: {vpc-cni: {}, kube-proxy: {}, coredns: {}}";

fn in_scenery(scenery: Scenery) -> World {
    let world = World::new(&stack(""));
    world.set_scenery(scenery);
    world
}

fn roles(world: &World) -> Vec<String> {
    let listed = world.aws("iam", "ListRoles", json!({}));
    listed["Roles"].as_array().unwrap().iter().map(|role| text(&role["Arn"])).collect()
}

#[test]
fn a_terraform_aws_eks_cluster_needs_its_add_ons_and_gets_the_subnets_with_a_way_out() {
    let world = in_scenery(Scenery::TerraformAwsEks);
    assert_foreseen(&world, &group(""), NETWORKING);
    world.write(&format!("{STANDARD}\n{NETWORKING}"));
    world.run("doctor").exits(0);
    world.run("apply --yes").exits(0);
    let private = sorted(world.network(&Cluster::demo()).private_subnets);
    for name in world.group_names() {
        assert_eq!(texts(&world.described(&name)["subnets"]), private);
    }
    world.assert_at_rest();
}

#[test]
fn an_auto_mode_cluster_has_ready_nodes_and_still_no_cni() {
    let world = in_scenery(Scenery::AutoMode);
    assert_foreseen(&world, &group(""), "has no CNI");
    assert_works(&world, &format!("{}\n{NETWORKING}", group("")));
}

#[test]
fn where_a_cni_may_yet_come_doctor_fails_and_the_plan_warns() {
    let world = in_scenery(Scenery::WithoutCni);
    world.write(&stack(&group("")));
    world.run("doctor").exits(1).says("has no CNI");
    world.run("plan").exits(0).says("has no CNI");
    world.run("apply --yes").exits(1).says("Unhealthy nodes");
}

#[test]
fn subnets_with_no_route_out_need_endpoints() {
    let world = in_scenery(Scenery::Isolated);
    let vpc = world.network(&Cluster::demo()).vpc;
    let add = |service: &str| {
        let endpoint = json!({ "VpcId": vpc, "ServiceName": format!("com.amazonaws.us-east-1.{service}") });
        world.aws("ec2", "CreateVpcEndpoint", endpoint);
    };
    ["ec2", "s3"].into_iter().for_each(add);
    assert_foreseen(&world, &group(""), "no endpoint for ecr.api, ecr.dkr");

    world.inject(Fault::deny().on("ec2", "DescribeVpcEndpoints"));
    world.write(&stack(&format!("name: unchecked\n{}", group(""))));
    world.run("apply --yes").exits(1).says("could not be checked").says("failed to join");
    world.clear_faults();

    ["ecr.api", "ecr.dkr"].into_iter().for_each(add);
    assert_works(&world, &group(""));
}

#[test]
fn an_ipv6_cluster_gets_the_right_to_assign_addresses_and_needs_nitro() {
    let world = in_scenery(Scenery::Ipv6);
    assert_foreseen(&world, &group("instanceTypes: [t2.large]"), "no Nitro type");
    let spare = world.network(&Cluster::demo()).spare_subnet;
    assert_foreseen(&world, &group(&format!("subnets: [{spare}]")), "--assign-ipv6-address-on-creation");
    assert_works(&world, &group(""));

    world.write(&stack(&format!("{}\naddons: {{vpc-cni: {{role: {{}}}}}}", group(""))));
    world.run("apply --yes").exits(0);
    let policies = world.sent("PutRolePolicy");
    assert!(text(&policies[0]["PolicyDocument"]).contains("ec2:AssignIpv6Addresses"), "{policies:?}");
}

#[test]
fn without_access_entries_the_node_role_has_no_path_and_is_found_without_the_record() {
    let world = in_scenery(Scenery::ConfigMap);
    assert_foreseen(&world, &group("role: {path: /teams/}"), "which aws-auth cannot match");
    assert_works(&world, &group(""));
    assert!(text(&world.group("main")["nodeRole"]).contains(":role/fitout-demo-"));
    world.kubectl(&["-n", "kube-system", "delete", "configmap", "-l", "fitout/stack"]);
    world.run("destroy --yes").exits(0);
    assert_eq!(roles(&world), [""; 0]);
}

#[test]
fn an_organisations_conditions_are_no_missing_rights_and_its_metadata_default_is_overruled() {
    let world = in_scenery(Scenery::GuardedAccount);
    world.write(&stack(&group("")));
    let checkup = world.run("doctor").exits(0).says("iam:CreateRole").says("cannot simulate");
    assert!(!checkup.stdout.contains("eks:CreateNodegroup"), "{}", checkup.stdout);
    assert_works(&world, &group(""));
}

#[test]
fn a_role_with_a_path_of_its_own_is_made_there_and_pruned() {
    let world = World::new(&stack("serviceAccounts: {default/a: {role: {path: /teams/}}}"));
    world.run("plan").exits(0).says("path: \"/teams/\"");
    world.run("apply --yes").exits(0);
    assert!(roles(&world)[0].contains(":role/teams/fitout-demo-"));
    world.edit("/teams/", "/other/");
    world.run("plan --detailed-exitcode").exits(0).says("IAM cannot move");
    world.write(&stack(""));
    world.run("apply --yes").exits(0);
    assert_eq!(roles(&world), [""; 0]);
}

#[test]
fn a_role_that_names_the_cni_policy_itself_needs_a_right_for_ipv6() {
    let world = in_scenery(Scenery::Ipv6);
    let role = "role: {defaultPolicies: false, policyArns: [AmazonEKS_CNI_Policy]}";
    assert_foreseen(&world, &format!("{}\naddons: {{vpc-cni: {{}}}}", group(role)), "allows ec2:AssignIpv6Addresses");
    world.write(&stack(&format!("{}\naddons: {{vpc-cni: {{{role}}}}}", group(""))));
    world.run("doctor").exits(0).says("the role of vpc-cni may not assign IPv6");
    assert_works(&world, &format!("{}\naddons: {{vpc-cni: {{role: {{}}}}}}", group(role)));
}
