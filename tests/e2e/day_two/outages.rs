//! What fitout does when it can see only part of the world, or others have come to rely on its resources.

use fitout_sandbox::{Cluster, Endpoint, Fault};
use serde_json::json;

use crate::harness::{World, stack};

const GROUP: &str = "nodeGroups: {main: {instanceTypes: [m6i.large]}}";

#[test]
fn apply_without_the_lock_repairs_aws_while_the_kubernetes_api_is_broken() {
    let world = World::applied(&stack("fileSystems: {shared: {}}\nserviceAccounts: {default/a: {}}"));
    world.write(&stack("fileSystems: {shared: {backup: false}}"));
    world.set_endpoint(&Cluster::demo(), Endpoint::Refusing);
    world.run("apply --yes").exits(1);
    assert!(world.writes().is_empty());

    world.run("apply --yes --no-lock").exits(1).says("nothing is pruned");
    assert_eq!(world.writes().iter().map(|call| &*call.action).collect::<Vec<_>>(), ["PutBackupPolicy"]);
}

#[test]
fn a_failed_read_does_not_hide_that_the_cluster_was_recreated() {
    let world = World::applied(&stack("serviceAccounts: {default/a: {}}"));
    world.recreate_cluster(&Cluster::demo());
    world.clear_calls();
    world.inject(Fault::deny().on("efs", "DescribeFileSystems"));
    world.run("repair").exits(1).says("may have been recreated");
    world.assert_no_writes();
}

#[test]
fn a_name_that_was_renamed_away_is_not_used_again_unawares() {
    let world = World::applied(&stack("serviceAccounts: {default/a: {}}"));
    world.write(&stack("name: platform\nformerName: default\nserviceAccounts: {default/a: {}}"));
    world.run("apply --yes").exits(0);
    world.write(&stack("serviceAccounts: {default/b: {}}"));
    world.clear_calls();
    world.run("apply --yes").exits(1).says("was renamed to platform");
    world.assert_no_writes();
}

#[test]
fn a_node_role_that_other_instances_run_on_outlives_the_stack() {
    let world = World::new(&stack(GROUP));
    let arn = world.run("apply --yes -o json").exits(0).json()["outputs"]["IamRole/nodes"]["arn"].take();
    let role = arn.as_str().unwrap().rsplit('/').next().unwrap();
    world.aws("iam", "CreateInstanceProfile", json!({ "InstanceProfileName": "karpenter" }));
    world.aws("iam", "AddRoleToInstanceProfile", json!({ "InstanceProfileName": "karpenter", "RoleName": role }));
    world.run("destroy --yes").exits(0).says("used by the instance profile karpenter");
    let attached = world.aws("iam", "ListAttachedRolePolicies", json!({ "RoleName": role }));
    assert_eq!(attached["AttachedPolicies"].as_array().unwrap().len(), 3);
}

#[test]
fn a_failed_update_of_a_groups_settings_is_not_sent_again_by_the_next_repair() {
    let world = World::applied(&stack(GROUP));
    world.edit("]}}", "], labels: {a: b}}}");
    world.fail_next_update("AccessDenied");
    world.run("repair").exits(1).says("AccessDenied");
    world.clear_calls();
    world.run("repair").exits(2).says("tried again after an hour");
    assert!(world.writes().is_empty());
    world.run("apply --yes").exits(0);
}

#[test]
fn a_missing_namespace_is_named_at_once_and_holds_up_nothing_else() {
    let world = World::new(&stack("serviceAccounts: {shop/a: {}, default/b: {}}"));
    world.run("doctor").exits(1).says("there is no namespace shop. Add it to `namespaces`");
    world.run("apply --yes").exits(1).says("there is no namespace shop");
    assert!(world.kube_get("/api/v1/namespaces/default/serviceaccounts/b").is_some());
    world.kubectl(&["create", "namespace", "shop"]);
    world.run("apply --yes").exits(0);
}
