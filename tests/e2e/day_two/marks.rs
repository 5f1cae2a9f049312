//! Marks that are removed, changed or copied by hand never lead to a delete or a double.

use serde_json::{Value, json};

use super::support::*;

#[test]
fn one_lost_mark_is_put_back() {
    let world =
        applied(&format!("serviceAccounts: {{default/a: {{}}}}\nfileSystems: {{shared: {{}}}}\n{DELETES_AT_ONCE}"));
    let (id, group) = (output(&world, "FileSystem/shared", "id"), output(&world, "SecurityGroup/shared", "id"));
    let role = role_name(&world, "default/a");
    let labels = ["fitout/stack", "app.kubernetes.io/managed-by", "fitout/part"];
    for (tag, label) in ["fitout:stack", "fitout:cluster", "fitout:name"].into_iter().zip(labels) {
        world.aws("efs", "UntagResource", json!({"ResourceId": id, "TagKeys": [tag]}));
        world.aws("iam", "UntagRole", json!({"RoleName": role, "TagKeys": [tag]}));
        world.aws("ec2", "DeleteTags", json!({"Resources": [group], "Tags": [{"Key": tag}]}));
        world.kubectl(&["-n", "default", "label", "serviceaccount", "a", &format!("{label}-")]);
        let all = ["FileSystem/shared", "IamRole/default/a", "SecurityGroup/shared", "ServiceAccount/default/a"];
        assert_repaired(&world, &all);
        assert!(world.writes().iter().all(|call| call.action.contains("Tag")), "{tag}");
    }

    world.aws("iam", "UntagRole", json!({"RoleName": role, "TagKeys": ["fitout:stack", "fitout:cluster"]}));
    world.clear_calls();
    repair(&world, 1).says("--adopt");
    assert!(world.writes().is_empty());
}

#[test]
fn a_node_group_that_lost_a_mark_is_neither_doubled_nor_deleted() {
    let world = applied(&format!("{NODES}\n{DELETES_AT_ONCE}"));
    let names = || world.aws("eks", "ListNodegroups", json!({"clusterName": "demo"}))["nodegroups"].take();
    let before = names();
    let live = world.aws("eks", "DescribeNodegroup", json!({"clusterName": "demo", "nodegroupName": before[0]}));
    let (arn, tags) = (&live["nodegroup"]["nodegroupArn"], &live["nodegroup"]["tags"]);
    for tag in ["fitout:name", "fitout:stack", "fitout:cluster"] {
        world.aws("eks", "UntagResource", json!({"resourceArn": arn, "tagKeys": [tag]}));
        let run = world.run("repair");
        assert_eq!((names(), deletes(&world)), (before.clone(), vec![]), "{tag}: {}", run.stdout);
        world.aws("eks", "TagResource", json!({"resourceArn": arn, "tags": tags}));
    }
}

#[test]
fn a_file_system_marked_as_another_entry_is_not_replaced_by_an_empty_one() {
    let world = applied("fileSystems: {shared: {storageClass: {}}}");
    let before = file_systems(&world);
    world.aws(
        "efs",
        "TagResource",
        json!({"ResourceId": before[0], "Tags": [{"Key": "fitout:name", "Value": "oops"}]}),
    );
    repair(&world, 2).says("is not marked as it");
    assert_eq!(file_systems(&world), before);
    assert_no_deletes(&world);
}

#[test]
fn a_copy_of_an_object_and_one_that_another_tool_took_over_are_not_pruned() {
    let world = applied("workloads: {ebsCsi: {storageClasses: {gp3: {}, fast: {}}}}");
    let mut copy = get(&world, &format!("{CLASSES}/gp3"));
    copy["metadata"]["name"] = json!("copy");
    for field in ["managedFields", "uid", "resourceVersion"] {
        copy["metadata"][field] = Value::Null;
    }
    world.kubectl_with_stdin(&["create", "--validate=false", "-f", "-"], &copy.to_string());
    kubectl(&world, "label storageclass fast app.kubernetes.io/managed-by=Helm --overwrite");
    world.edit(", fast: {}", "");
    apply(&world).says("Helm manages it now");
    assert_no_deletes(&world);
}

#[test]
fn data_is_not_deleted_while_two_file_systems_carry_its_marks() {
    let world = applied("fileSystems: {shared: {}}");
    let original = world.aws("efs", "DescribeFileSystems", json!({}))["FileSystems"][0].take();
    let marks: Vec<_> =
        items(&original["Tags"]).iter().filter(|tag| text(&tag["Key"]).starts_with("fitout:")).collect();
    world.aws("efs", "CreateFileSystem", json!({"CreationToken": "restored", "Tags": marks}));
    world.run("plan").exits(1).says("could each be");
    world.run("destroy --yes --delete-data shared").exits(1).says("are each marked");
    world.assert_no_writes();
}
