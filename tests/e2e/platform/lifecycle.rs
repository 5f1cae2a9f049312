//! What every kind gets: plan, rest, drift repair, prune, adoption and destroy, and survival of kills and faults.

use std::time::Duration;

use fitout_sandbox::Fault;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::{World, stack};

const BARE: &str = "fileSystems: {shared: {}}";
const FULL: &str = "
serviceAccounts:
  default/web: {role: {name: web, policyArns: [AmazonS3ReadOnlyAccess], presets: [externalDns]}}
  default/jobs: {identity: podIdentity, role: {name: jobs}}
accessEntries:
  dev:
    principalArn: 'arn:aws:iam::123456789012:user/developer'
    groups: [dev]
    policies: [{name: AmazonEKSViewPolicy}]
addons:
  metrics-server: {configurationValues: {replicas: 3}}
fileSystems:
  shared: {requireTls: true, accessPoints: {uploads: {path: /uploads, uid: 1000, volume: {}}}}
";
const ADDRESSES: [&str; 10] = [
    "AccessEntry/dev",
    "AccessPoint/shared/uploads",
    "Addon/eks-pod-identity-agent",
    "Addon/metrics-server",
    "IamRole/default/jobs",
    "IamRole/default/web",
    "PersistentVolume/shared-uploads",
    "PodIdentityAssociation/default/jobs",
    "ServiceAccount/default/jobs",
    "ServiceAccount/default/web",
];

#[track_caller]
fn assert_each(listed: &[String], what: &str) {
    for address in ADDRESSES {
        assert!(listed.contains(&format!("{address} {what}")), "no {address} {what} in {listed:#?}");
    }
}

/// How many there are of each thing in `FULL`, by asking AWS and Kubernetes.
fn census(world: &World) -> Value {
    let policy = world.try_aws("efs", "DescribeFileSystemPolicy", json!({ "FileSystemId": file_system(world) }));
    let entry = world.try_aws(
        "eks",
        "DescribeAccessEntry",
        json!({ "clusterName": "demo", "principalArn": user("developer") }),
    );
    let objects = ["namespaces/default/serviceaccounts/web", "namespaces/default/serviceaccounts/jobs"];
    json!({
        "roles": roles(world).len(),
        "accounts": objects.iter().filter_map(|path| world.kube_get(&format!("/api/v1/{path}"))).count(),
        "associations": associations(world).len(),
        "entries": usize::from(entry.is_ok()),
        "addons": items(&eks(world, "ListAddons", json!({}))["addons"]).len(),
        "accessPoints": access_points(world).len(),
        "volumes": world.kube_get("/api/v1/persistentvolumes/shared-uploads").iter().len(),
        "policies": usize::from(policy.is_ok()),
    })
}

#[track_caller]
fn assert_whole(world: &World) {
    let whole = json!({
        "roles": 2, "accounts": 2, "associations": 1, "entries": 1, "addons": 2, "accessPoints": 1, "volumes": 1,
        "policies": 1,
    });
    assert_eq!(census(world), whole);
    world.assert_at_rest();
}

#[track_caller]
fn assert_none_left(world: &World) {
    let left = census(world);
    assert!(left.as_object().unwrap().values().all(|count| count == 0), "{left}");
}

/// Kills the command after each of its writes in turn, and returns those writes.
fn kill_until_done(world: &World, args: &str) -> Vec<String> {
    let mut killed = Vec::new();
    while let Some(call) = world.kill_after_write(0, &mut world.fitout(&format!("{args} --yes --no-lock"))) {
        killed.push(call.action);
        assert!(killed.len() < 60, "it makes no headway: {killed:?}");
    }
    killed
}

#[track_caller]
fn assert_among(killed: &[String], actions: &str) {
    for action in actions.split_whitespace() {
        assert!(killed.iter().any(|it| it == action), "no {action} in {killed:?}");
    }
}

#[test]
fn each_kind_is_planned_made_and_pruned_with_the_record_and_without() {
    let world = World::applied(&stack(BARE));
    world.write(&stack(FULL));
    let plan = world.run("plan --detailed-exitcode -o json").exits(2);
    assert_each(&plan.listed("changes"), "create safe");
    assert_lists(&plan, "changes", &["FileSystem/shared update safe"]);
    world.assert_no_writes();

    for loses_record in [false, true] {
        world.write(&stack(FULL));
        apply(&world);
        assert_whole(&world);
        if loses_record {
            lose_record(&world);
        }
        world.write(&stack(BARE));
        assert_each(&world.run("repair -o json").exits(2).listed("held"), "delete delete");
        assert!(written(&world).iter().all(|it| it.starts_with("DeleteFileSystemPolicy")), "{:?}", written(&world));
        if loses_record {
            lose_record(&world);
        }
        assert_each(&apply(&world).listed("changes"), "delete delete");
        assert_none_left(&world);
        world.assert_at_rest();
    }
}

#[test]
fn repair_undoes_a_hand_edit_of_each_kind_and_puts_back_each_that_was_deleted() {
    let world = World::applied(&stack(FULL));
    let (dev, id) = (user("developer"), file_system(&world));
    let association = associations(&world)[0]["associationId"].clone();
    let admin = "arn:aws:iam::aws:policy/AdministratorAccess";
    world.aws("iam", "AttachRolePolicy", json!({ "RoleName": "web", "PolicyArn": admin }));
    world.aws("iam", "DeleteRolePolicy", json!({ "RoleName": "web", "PolicyName": "fitout-external-dns" }));
    world.kubectl(&["annotate", "serviceaccount", "web", "eks.amazonaws.com/role-arn-"]);
    let other = foreign_role(&world, "other");
    eks(&world, "UpdatePodIdentityAssociation", json!({ "associationId": association, "roleArn": other }));
    eks(&world, "UpdateAccessEntry", json!({ "principalArn": dev, "kubernetesGroups": ["ops"] }));
    let policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy";
    let grant = json!({ "principalArn": dev, "policyArn": policy, "accessScope": { "type": "cluster" } });
    eks(&world, "AssociateAccessPolicy", grant);
    eks(&world, "UpdateAddon", json!({ "addonName": "metrics-server", "configurationValues": "replicas: 1" }));
    world.aws("efs", "DeleteFileSystemPolicy", json!({ "FileSystemId": id }));
    world.settle();

    world.run("repair").exits(0);
    world.settle();
    assert_whole(&world);
    let attached = world.aws("iam", "ListAttachedRolePolicies", json!({ "RoleName": "web" })).to_string();
    assert!(attached.contains("AmazonS3ReadOnlyAccess") && !attached.contains(admin), "{attached}");
    assert_eq!(associations(&world)[0]["roleArn"], role(&world, "jobs")["Arn"]);
    let entry = eks(&world, "DescribeAccessEntry", json!({ "principalArn": dev }));
    assert_eq!(entry["accessEntry"]["kubernetesGroups"], json!(["dev"]));
    assert!(!eks(&world, "ListAssociatedAccessPolicies", json!({ "principalArn": dev })).to_string().contains(policy));
    assert_eq!(addon(&world, "metrics-server")["configurationValues"], r#"{"replicas":3}"#);

    eks(&world, "DeletePodIdentityAssociation", json!({ "associationId": association }));
    world.aws("iam", "DeleteRole", json!({ "RoleName": "jobs" }));
    eks(&world, "DeleteAccessEntry", json!({ "principalArn": dev }));
    eks(&world, "DeleteAddon", json!({ "addonName": "metrics-server" }));
    world.aws("efs", "DeleteAccessPoint", json!({ "AccessPointId": access_points(&world)[0]["AccessPointId"] }));
    world.kubectl(&["delete", "serviceaccount/web", "persistentvolume/shared-uploads"]);
    world.settle();
    world.run("repair").exits(0);
    world.settle();
    assert_whole(&world);
}

#[test]
fn what_another_tool_made_is_a_conflict_until_it_is_adopted_in_place() {
    let world = World::applied(&stack(BARE));
    let (id, jobs) = (file_system(&world), foreign_role(&world, "jobs"));
    foreign_role(&world, "web");
    let association = json!({ "namespace": "default", "serviceAccount": "jobs", "roleArn": jobs });
    eks(&world, "CreatePodIdentityAssociation", association);
    eks(&world, "CreateAccessEntry", json!({ "principalArn": user("developer"), "kubernetesGroups": ["dev", "ops"] }));
    eks(&world, "CreateAddon", json!({ "addonName": "metrics-server" }));
    let point = json!({
        "FileSystemId": id, "ClientToken": "theirs", "PosixUser": { "Uid": 1000, "Gid": 1000 },
        "RootDirectory": { "Path": "/uploads" },
    });
    let point = world.aws("efs", "CreateAccessPoint", point)["AccessPointId"].take();
    world.kubectl(&["create", "serviceaccount", "web"]);
    let volume = json!({
        "apiVersion": "v1", "kind": "PersistentVolume", "metadata": { "name": "shared-uploads" },
        "spec": {
            "capacity": { "storage": "5Gi" }, "accessModes": ["ReadWriteMany"],
            "csi": {
                "driver": "efs.csi.aws.com",
                "volumeHandle": format!("{}::{}", id.as_str().unwrap(), point.as_str().unwrap()),
            },
        },
    });
    world.apply(&volume.to_string());
    world.settle();

    world.write(&stack(FULL));
    let errors = world.run("plan -o json").exits(1).json()["errors"].take();
    for address in ADDRESSES.iter().filter(|it| !it.contains("Point") && !it.contains("agent")) {
        let conflicts = |it: &Value| it["address"] == *address && it["message"].to_string().contains("--adopt");
        assert_eq!(items(&errors).iter().any(conflicts), *address != "ServiceAccount/default/jobs", "{errors:#}");
    }
    let adoption = world.run("plan --adopt -o json").exits(0);
    let adopted = ["AccessEntry/dev adopt disruptive", "AccessPoint/shared/uploads adopt safe"];
    assert_lists(&adoption, "changes", &adopted);
    world.run("apply --yes --adopt").exits(0);
    assert!(!written(&world).iter().any(|it| it.starts_with("Delete") || it.starts_with("CreateRole")));
    assert_eq!(access_points(&world)[0]["AccessPointId"], point);
    world.assert_at_rest();

    world.write(&stack(BARE));
    assert_each(&apply(&world).listed("changes"), "delete delete");
    assert_none_left(&world);
    assert!(world.try_aws("iam", "GetRole", json!({ "RoleName": "web" })).is_err());
}

#[test]
fn a_kill_after_any_write_is_survived_in_making_changing_and_destroying() {
    let world = World::applied(&stack(BARE));
    world.write(&stack(FULL));
    let made = "CreateRole AttachRolePolicy PutRolePolicy CreatePodIdentityAssociation CreateAccessEntry \
                AssociateAccessPolicy CreateAddon CreateAccessPoint PutFileSystemPolicy";
    assert_among(&kill_until_done(&world, "apply"), made);
    assert_whole(&world);

    world.edit("replicas: 3", "replicas: 2");
    world.edit("[dev]", "[qa]");
    world.edit("AmazonEKSViewPolicy", "AmazonEKSEditPolicy");
    world.edit("name: jobs", "name: batch");
    world.edit("path: /uploads", "path: /files");
    let killed = kill_until_done(&world, "apply");
    assert_among(&killed, "UpdateAddon UpdateAccessEntry DisassociateAccessPolicy UpdatePodIdentityAssociation");
    assert_eq!(killed.iter().filter(|it| *it == "UpdateAddon").count(), 1);
    assert_whole(&world);

    let removed = "DeleteRole DeletePodIdentityAssociation DeleteAccessEntry DeleteAddon";
    assert_among(&kill_until_done(&world, "destroy"), removed);
    let kept = json!({
        "roles": 0, "accounts": 0, "associations": 0, "entries": 0, "addons": 0, "accessPoints": 1, "volumes": 0,
        "policies": 1,
    });
    assert_eq!(census(&world), kept, "data, and the ways to it, stay");
    assert_among(&kill_until_done(&world, "destroy --delete-data shared"), "DeleteAccessPoint DeleteFileSystem");
    assert!(access_points(&world).is_empty());
}

#[test]
fn throttling_lost_replies_short_pages_and_iam_lag_make_nothing_twice() {
    let world = World::applied(&stack(BARE));
    world.write(&stack(FULL));
    world.set_page_size(1);
    world.set_iam_lag(Duration::from_secs(1));
    let writes = [
        ("iam", "CreateRole"),
        ("eks", "CreatePodIdentityAssociation"),
        ("eks", "CreateAccessEntry"),
        ("eks", "AssociateAccessPolicy"),
        ("eks", "CreateAddon"),
        ("efs", "CreateAccessPoint"),
        ("efs", "PutFileSystemPolicy"),
    ];
    for (service, action) in writes {
        world.inject(Fault::server_error().on(service, action).times(1));
        world.inject(Fault::drop_reply().on(service, action).times(1));
    }
    world.inject(Fault::throttle().on("eks", "DescribeAddon").times(1));
    apply(&world);
    assert!(count(&world, "CreateAccessPoint") > 1);
    assert_whole(&world);
}

#[test]
fn a_denied_read_of_any_kind_is_named_and_neither_makes_nor_prunes_it() {
    let world = World::applied(&stack(FULL));
    let reads = [
        ("iam", "GetRole"),
        ("eks", "ListPodIdentityAssociations"),
        ("eks", "DescribePodIdentityAssociation"),
        ("eks", "DescribeAccessEntry"),
        ("eks", "DescribeAddon"),
        ("efs", "DescribeAccessPoints"),
        ("efs", "DescribeFileSystemPolicy"),
    ];
    for file in [FULL, BARE] {
        world.write(&stack(file));
        for (service, action) in reads {
            world.inject(Fault::deny().on(service, action));
            world.run("apply --yes").exits(1).says(action);
            world.clear_faults();
            let wrote = written(&world);
            assert!(wrote.iter().all(|it| file == BARE && it.starts_with("DeleteFileSystemP")), "{action}: {wrote:?}");
        }
    }
}
