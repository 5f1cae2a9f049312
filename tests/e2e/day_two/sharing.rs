//! Stacks that share a cluster or a cluster's name never touch each other's resources.

use fitout_sandbox::Cluster;

use super::support::*;
use crate::harness::stack;

#[test]
fn two_stacks_share_a_cluster_a_namespace_and_the_oidc_provider() {
    let first = "workloads: {nodeTerminationHandler: {namespace: ops, createNamespace: true}}\n\
                 serviceAccounts: {default/a: {}}\nfileSystems: {shared: {}}";
    let second = "name: other\nserviceAccounts: {ops/b: {}}\nfileSystems: {shared: {}}";
    let world = applied(first);
    world.write(&stack(second));
    apply(&world);
    assert_eq!(file_systems(&world).len(), 2);
    assert_no_deletes(&world);

    world.write(&stack(first));
    world.assert_at_rest();
    world.run("destroy --yes").exits(1).says("ServiceAccount/ops/b");
    world.kubectl(&["label", "namespace", "ops", "fitout/stack-"]);
    world.run("destroy --yes --delete-data shared").exits(0).says("it is trusted by");

    world.write(&stack(second));
    world.assert_at_rest();
    world.run("destroy --yes --delete-data shared").exits(0);
    assert_eq!(remains(&world), ["OpenIDConnectProviderList"]);
    world.write(&stack(first));
    world.run("destroy --yes").exits(0);
    assert_eq!(remains(&world), [""; 0]);
}

#[test]
fn another_stacks_resources_are_never_adopted() {
    let wanted = [
        "workloads: {nodeTerminationHandler: {}}",
        "serviceAccounts: {default/a: {create: false, role: {name: app}}}",
        "fileSystems: {shared: {name: data}}",
    ];
    let world = applied(&wanted.join("\n"));
    for keys in wanted {
        world.write(&stack(&format!("name: other\n{keys}")));
        world.run("apply --yes --adopt").exits(1).says("fitout stack default").says("never adopted");
    }
    world.assert_no_writes();
}

#[test]
fn clusters_of_one_name_in_two_regions_keep_apart() {
    let world = applied("serviceAccounts: {default/a: {create: false}}\nfileSystems: {shared: {}}");
    let before = remains(&world);
    world.add_cluster(&Cluster::demo().region("eu-west-1"));
    // The sandbox's clusters share one apiserver, where real ones would each have their own record.
    lose_record(&world);
    world.edit("us-east-1", "eu-west-1");
    apply(&world);
    assert_eq!(remains(&world).iter().filter(|kind| *kind == "Roles").count(), 2);
    world.run("destroy --yes --delete-data shared").exits(0);
    assert_eq!(remains(&world), before);
    lose_record(&world);
    world.edit("eu-west-1", "us-east-1");
    world.run("plan --detailed-exitcode").exits(0);
}
