//! Access entries, and fitout's own way into the cluster.

use fitout_sandbox::{ACCOUNT, Cluster};
use serde_json::json;

use super::support::*;
use crate::harness::{World, stack};

/// A role for fitout itself, with the entry and the association that it would run through.
fn own_access() -> String {
    stack(&format!(
        "identity: podIdentity
serviceAccounts: {{default/fitout: {{role: {{name: deployer}}}}}}
accessEntries:
  self:
    principalArn: arn:aws:iam::{ACCOUNT}:role/deployer
    policies: [{{name: AmazonEKSClusterAdminPolicy}}]"
    ))
}

#[test]
fn an_entry_for_a_role_of_the_same_stack_applies_in_one_run_and_follows_a_recreated_role() {
    let world = World::applied(&own_access());
    world.assert_at_rest();
    let arn = role(&world, "deployer")["Arn"].take();
    let as_role = format!("plan --detailed-exitcode --role-arn {}", arn.as_str().unwrap());
    world.run(&as_role).exits(0);

    world.aws("iam", "DeleteRole", json!({ "RoleName": "deployer" }));
    world.run("repair").exits(0);
    assert!(world.writes().iter().all(|call| call.error.is_none()), "{:#?}", world.writes());
    world.run(&as_role).exits(0);
    world.assert_at_rest();
}

#[test]
fn fitout_never_removes_or_narrows_the_entry_role_or_association_that_it_runs_through() {
    let world = World::applied(&own_access());
    let as_role = format!("--yes --role-arn {}", role(&world, "deployer")["Arn"].as_str().unwrap());
    world.edit("AmazonEKSClusterAdminPolicy", "AmazonEKSViewPolicy");
    world.run(&format!("apply {as_role}")).exits(1).says("as which fitout runs");

    world.write(&stack(""));
    world.run(&format!("apply {as_role}")).exits(0).says("fitout itself");
    world.run(&format!("destroy {as_role}")).exits(0).says("fitout itself");
    assert_eq!(written(&world), [""; 0]);

    world.run("destroy --yes").exits(0);
    assert!(roles(&world).is_empty() && associations(&world).is_empty());
    assert_eq!(count(&world, "DeleteAccessEntry"), 1);
}

#[test]
fn an_entry_changes_scope_name_type_and_principal() {
    let entry = |keys: &str| stack(&format!("accessEntries: {{{keys}}}"));
    let world = World::new(&entry(""));
    let (first, second) = (foreign_role(&world, "first"), foreign_role(&world, "second"));
    let edit = "policies: [{name: AmazonEKSEditPolicy, namespaces: [dev-*]}]";
    world.write(&entry(&format!("dev: {{principalArn: '{first}', username: dev, {edit}}}")));
    apply(&world);
    world.edit("[dev-*]", "[qa]");
    apply(&world);
    let policies = eks(&world, "ListAssociatedAccessPolicies", json!({ "principalArn": first }));
    let scope = json!({ "type": "namespace", "namespaces": ["qa"] });
    assert_eq!(policies["associatedAccessPolicies"][0]["accessScope"], scope);

    world.edit("dev: {", "qa: {formerName: dev, ");
    apply(&world);
    assert_eq!((world.writes().len(), count(&world, "TagResource")), (1, 1));

    world.write(&entry(&format!("qa: {{principalArn: '{first}', type: EC2_LINUX}}")));
    assert_eq!(world.run("repair -o json").exits(2).listed("held"), ["AccessEntry/qa replace disruptive"]);
    apply(&world);
    world.edit(&first, &second);
    apply(&world);
    assert_eq!(written(&world), [format!("CreateAccessEntry {second}"), format!("DeleteAccessEntry {first}")]);
    world.assert_at_rest();
}

#[test]
fn a_cluster_without_access_entries_is_told_how_to_get_them() {
    let world = World::new(&stack(&format!("accessEntries: {{dev: {{principalArn: '{}'}}}}", user("dev"))));
    world.recreate_cluster(&Cluster::demo().authentication_mode("CONFIG_MAP"));
    world.run(&format!("plan --kubeconfig {}", world.kubeconfig().display())).exits(1).says("API_AND_CONFIG_MAP");
}
