//! EKS managed add-ons.

use fitout_sandbox::{Cluster, Fault};
use serde_json::json;

use super::support::*;
use crate::harness::{World, stack};

const SECRET: &str = "hunter2-s3cret";

/// The one write to `first` had ended before the one to `second` began.
#[track_caller]
fn assert_order(world: &World, first: &str, second: &str) {
    let written = written(world);
    let position = |start: &str| written.iter().position(|it| it.starts_with(start));
    assert!(position(first).is_some() && position(first) < position(second), "{first}, {second}: {written:#?}");
}

#[test]
fn the_cni_goes_before_nodes_and_coredns_after_in_creation_and_in_an_upgrade() {
    let nodes = NODES.replace("scaling", "version: cluster, scaling");
    let addons = "addons: {coredns: {version: default}, vpc-cni: {version: v1.19.6-eksbuild.1}, kube-proxy: {}}";
    let world = World::new(&stack(&format!("{nodes}{addons}")));
    world.recreate_cluster(&Cluster::demo().version("1.33"));
    apply(&world);
    assert_order(&world, "CreateAddon vpc-cni", "CreateNodegroup");
    assert_order(&world, "CreateNodegroup", "CreateAddon coredns");
    assert_eq!(addon(&world, "coredns")["addonVersion"], "v1.12.3-eksbuild.1");
    world.run("status").exits(0);

    world.upgrade_cluster(&Cluster::demo(), "1.34");
    world.edit("default", "latest");
    world.edit("v1.19.6-eksbuild.1", "default");
    let held = ["Addon/coredns update disruptive", "Addon/vpc-cni update disruptive"];
    assert_lists(&world.run("repair -o json").exits(2), "held", &held);
    world.run("plan").exits(0).says("this add-on before the node groups").says("this add-on after the node groups");
    apply(&world);
    assert_order(&world, "UpdateAddon vpc-cni", "UpdateNodegroupVersion");
    assert_order(&world, "UpdateNodegroupVersion", "UpdateAddon coredns");
    let version = |name| addon(&world, name)["addonVersion"].take();
    let versions = ["v1.12.4-eksbuild.1", "v1.20.4-eksbuild.1", "v1.33.1-eksbuild.1"];
    assert_eq!(["coredns", "vpc-cni", "kube-proxy"].map(version), versions);

    // A moving version never goes down.
    world.edit("latest", "default");
    apply(&world);
    assert_eq!(written(&world), [""; 0]);
}

#[test]
fn a_failed_update_is_tried_again_only_by_a_person_or_for_another_target() {
    let file = "unattended: {allow: [upgrade]}\naddons: {vpc-cni: {version: v1.19.6-eksbuild.1}}";
    let world = World::applied(&stack(file));
    let repair = || {
        world.clear_calls();
        let run = world.run("repair");
        world.settle();
        run
    };
    // The first failure leaves the add-on ACTIVE, and the second UPDATE_FAILED.
    for (code, from, to) in [("AccessDenied", "19.6", "20.4"), ("ConfigurationConflict", "20.4", "21.1")] {
        world.edit(from, to);
        world.fail_next_update(code);
        repair();
        assert_eq!(count(&world, "UpdateAddon"), 1);
        repair().exits(2).says(code).says("`fitout apply` tries again");
        assert_eq!(written(&world), [""; 0]);

        world.fail_next_update(code);
        world.run("apply --yes").exits(1).says(code);
        assert_eq!(count(&world, "UpdateAddon"), 1);
        apply(&world);
        world.assert_at_rest();
    }
    world.edit("{version:", "{configurationValues: {a: 1}, version:");
    world.fail_next_update("AccessDenied");
    repair();
    world.edit("a: 1", "a: 2");
    repair().exits(0);
    assert_eq!(addon(&world, "vpc-cni")["configurationValues"], r#"{"a":2}"#);
}

#[test]
fn if_eks_keeps_a_role_that_left_the_file_fitout_stops_asking_and_keeps_the_role() {
    let prunes = "unattended: {allow: [delete], pruneAfter: 0s}";
    let world = World::applied(&stack(&format!("{prunes}\n{BYSTANDERS}\naddons: {{vpc-cni: {{role: {{}}}}}}")));
    world.let_addons_keep_roles();
    world.edit("{role: {}}", "{}");
    world.run("repair");
    world.settle();
    world.run("repair").exits(2).says("EKS kept the role");
    assert_eq!(written(&world), ["UpdateAddon vpc-cni"]);
}

/// Enough else in the stack that one role is not most of it.
const BYSTANDERS: &str = "serviceAccounts: {default/web: {}}";

#[test]
fn configuration_values_reach_no_output_unless_asked_for() {
    let world = World::new(&stack(&format!("addons: {{vpc-cni: {{configurationValues: {{token: {SECRET}}}}}}}")));
    let keeps_secret = |args: &str| {
        let run = world.run(args);
        assert!(!run.stdout.contains(SECRET) && !run.stderr.contains(SECRET), "{args}: {}{}", run.stdout, run.stderr);
        run
    };
    for args in ["plan", "plan -o json", "plan -o markdown"] {
        keeps_secret(args).exits(0).says("configurationValues");
    }
    world.run("plan --show-sensitive").says(SECRET);
    let quoting = Fault::error(400, "InvalidParameterException", &format!("$.token: \"{SECRET}\" is not allowed"));
    world.inject(quoting.on("eks", "CreateAddon").times(1));
    keeps_secret("apply --yes").exits(1).says("is not allowed");
    keeps_secret("apply --yes").exits(0);

    // The same values in other words are no drift.
    eks(&world, "UpdateAddon", json!({ "addonName": "vpc-cni", "configurationValues": format!("token: {SECRET}\n") }));
    world.settle();
    world.assert_at_rest();

    world.edit("{configurationValues:", "{version: latest, configurationValues:");
    world.edit("token:", "key:");
    for args in ["render", "graph", "status -o json", "repair --dry-run", "plan -o json", "apply --yes -o json"] {
        keeps_secret(args);
    }
    assert_eq!(count(&world, "UpdateAddon"), 1, "new values go with the version that they are for");
    world.write(&stack("addons: {vpc-cni: {}}"));
    keeps_secret("apply --yes").exits(0);
    world.assert_at_rest();
    assert!(!world.kubectl(&["-n", "kube-system", "get", "configmaps,events", "-o", "json"]).contains(SECRET));
}

#[test]
fn a_self_managed_install_is_overwritten_only_by_adoption_and_outlives_the_addon() {
    let world = World::new(&stack("addons: {coredns: {}}"));
    world.kubectl(&["-n", "kube-system", "create", "deployment", "coredns", "--image=coredns"]);
    world.run("apply --yes").exits(1).says("--adopt");
    world.clear_calls();
    world.run("repair").exits(2);
    assert_eq!(written(&world), [""; 0]);
    world.run("apply --yes --adopt").exits(0);
    world.assert_at_rest();
    world.run("destroy --yes").exits(0).says("it keeps running");
    assert_eq!(world.writes().iter().map(|call| &call.params["preserve"]).collect::<Vec<_>>(), [true]);
}

#[test]
fn a_version_or_name_that_eks_lacks_is_refused_by_the_plan() {
    let world = World::new(&stack("addons: {coredns: {version: v9.9.9-eksbuild.1}}"));
    world.run("plan").exits(1).says("EKS offers no version v9.9.9-eksbuild.1 of coredns");
    world.write(&stack("addons: {core-dns: {}}"));
    world.run("plan").exits(1).says("EKS offers no add-on named core-dns");
}
