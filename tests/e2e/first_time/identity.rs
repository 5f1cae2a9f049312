//! Policies, principals and add-ons' identities, as IAM and EKS really take them.

use fitout_sandbox::Fault;
use serde_json::json;

use super::{assert_foreseen, assert_works};
use crate::harness::{World, stack};
use crate::node_groups::support::text;

#[test]
fn a_lone_statement_and_a_file_system_policy_for_any_resource_settle() {
    let keys = "serviceAccounts:
  default/a: {role: {policy: {Version: '2012-10-17', Statement: {Effect: Allow, Action: 's3:GetObject', Resource: '*'}}}}
fileSystems:
  data: {policy: {Statement: [{Effect: Allow, Principal: '*', Action: 'elasticfilesystem:ClientMount', Resource: '*'}]}}";
    assert_works(&World::new(&stack("")), keys);
}

#[test]
fn a_principal_without_its_path_is_given_with_it() {
    let world = World::new(&stack(""));
    let trust =
        json!({ "Statement": [{ "Effect": "Allow", "Principal": { "AWS": "*" }, "Action": "sts:AssumeRole" }] });
    let path = "/aws-reserved/sso.amazonaws.com/";
    let role =
        json!({ "RoleName": "AWSReservedSSO_Admin_1", "Path": path, "AssumeRolePolicyDocument": trust.to_string() });
    let arn = text(&world.aws("iam", "CreateRole", role)["Role"]["Arn"]);
    let keys = |arn: &str| format!("accessEntries: {{admins: {{principalArn: '{arn}'}}}}");
    assert_foreseen(&world, &keys(&arn.replace(path, "/")), &arn);
    assert_works(&world, &keys(&arn));
}

#[test]
fn an_add_on_that_is_handed_back_leaves_no_association() {
    let world = World::applied(&stack("identity: podIdentity\naddons: {vpc-cni: {role: {}}}"));
    let associations =
        || world.aws("eks", "ListPodIdentityAssociations", json!({ "clusterName": "demo" }))["associations"].take();
    assert_eq!(associations().as_array().unwrap().len(), 1);
    world.run("destroy --yes").exits(0);
    assert_eq!(associations(), json!([]));
    assert_eq!(world.aws("iam", "ListRoles", json!({}))["Roles"], json!([]));
}

#[test]
fn a_version_without_its_build_takes_the_newest_and_a_skipped_minor_is_a_warning() {
    let world = World::applied(&stack("addons: {vpc-cni: {version: v1.19.6}}"));
    world.assert_at_rest();
    world.edit("v1.19.6", "latest");
    world.run("plan").exits(0).says("v1.19.6-eksbuild.1 to v1.21.1-eksbuild.1 skips some");
}

#[test]
fn the_cni_loses_its_association_only_to_a_person_who_may_delete_the_add_on() {
    let keys = "addons: {eks-pod-identity-agent: {}, vpc-cni: {identity: podIdentity, role: {}}}";
    let world = World::applied(&stack(&format!("{keys}\nunattended: {{allow: [delete], pruneAfter: 0s}}")));
    world.edit(", vpc-cni: {identity: podIdentity, role: {}}", "");
    world.run("repair").exits(2).says("its pods lose their role");
    assert!(world.writes().is_empty(), "{:#?}", world.writes());
    world.inject(Fault::deny().on("eks", "DeleteAddon"));
    world.run("apply --yes").exits(1);
    assert_eq!(crate::platform::support::associations(&world).len(), 1);
}

#[test]
fn a_role_that_one_entry_makes_can_be_borrowed_or_trusted_by_another() {
    let path = "arn:aws:iam::123456789012:role/fitout/us-east-1/demo/default";
    let keys = format!(
        "identity: podIdentity
nodeGroups:
  a: {{instanceTypes: [m6i.large], scaling: {{min: 1, max: 2}}, role: {{arn: '{path}/shared'}}}}
  b: {{instanceTypes: [m6i.large], scaling: {{min: 1, max: 2}}, role: {{name: shared}}}}
serviceAccounts:
  default/a: {{role: {{arn: '{path}/app'}}}}
  default/b: {{role: {{name: app}}}}
  default/c: {{role: {{extraTrust: [{{Effect: Allow, Action: 'sts:AssumeRole', Principal: {{AWS: '{path}/app'}}}}]}}}}"
    );
    assert_works(&World::new(&stack("")), &keys);
}
