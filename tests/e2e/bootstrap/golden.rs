//! What later releases must keep. A changed name or mark orphans live resources, changed template data rolls
//! every node, and changed JSON breaks users' scripts: accept a new snapshot only with that in mind.

use serde_json::{Value, json};

use super::ONE_ACCOUNT;
use super::live::{self, list, tags, text};
use crate::harness::{STANDARD, World, stack};

/// Pretty JSON, with a word in place of each value that differs from run to run.
fn steady(world: &World, value: &Value) -> String {
    fn blank(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                for (key, value) in fields {
                    match &**key {
                        "digest" | "since" | "until" | "by" | "identity" | "fitout:cluster-created"
                            if value.is_string() =>
                        {
                            *value = "VARIES".into();
                        }
                        "reason" if value.as_str().is_some_and(|it| it.starts_with("paused by ")) => {
                            *value = "paused by VARIES".into();
                        }
                        _ => blank(value),
                    }
                }
            }
            Value::Array(items) => items.iter_mut().for_each(blank),
            _ => {}
        }
    }
    let mut value = value.clone();
    blank(&mut value);
    let mut text = format!("{value:#}").replace(&live::issuer(world), "ISSUER");
    for file_system in live::file_systems(world) {
        text = text.replace(live::text(&file_system["FileSystemId"]), "FILE-SYSTEM");
        for target in list(&live::mount_targets(world, &file_system)) {
            text = text.replace(live::text(&target["MountTargetId"]), "TARGET");
        }
    }
    text
}

fn in_aws(world: &World) -> Value {
    let role = |role: &Value| json!({"arn": role["Arn"], "tags": tags(&role["Tags"])});
    let group = |group: &Value| {
        let id = &group["launchTemplate"]["id"];
        let template = live::templates(world).into_iter().find(|it| it["LaunchTemplateId"] == *id).unwrap();
        let data = live::template_data(world, group);
        json!({
            "name": group["nodegroupName"],
            "labels": group["labels"],
            "tags": group["tags"],
            "template": {"name": template["LaunchTemplateName"], "tags": tags(&template["Tags"]), "data": data},
        })
    };
    let (file_system, nfs) = (live::file_systems(world).remove(0), live::security_groups(world).remove(0));
    json!({
        "oidcProvider": tags(&live::oidc_providers(world)[0]["Tags"]),
        "roles": live::roles(world).iter().map(role).collect::<Value>(),
        "nodeGroups": live::groups(world).iter().map(group).collect::<Value>(),
        "fileSystem": {"token": file_system["CreationToken"], "tags": tags(&file_system["Tags"])},
        "securityGroup": {"name": nfs["GroupName"], "description": nfs["Description"], "tags": tags(&nfs["Tags"])},
    })
}

/// One line for each object: its labels, the keys of its annotations, and its selector.
fn in_the_cluster(world: &World) -> String {
    let kinds = "configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,csidrivers,\
                 storageclasses,poddisruptionbudgets,deployments,daemonsets";
    let found = world.kubectl_json(&["get", kinds, "-A", "-l", "fitout/stack=default", "--show-managed-fields"]);
    let describe = |object: &Value| {
        let metadata = &object["metadata"];
        assert!(list(&metadata["managedFields"]).iter().any(|it| it["manager"] == "fitout"), "{metadata:#}");
        let annotations: Vec<_> = metadata["annotations"].as_object().into_iter().flat_map(|it| it.keys()).collect();
        let (kind, name, selector) = (text(&object["kind"]), text(&metadata["name"]), &object["spec"]["selector"]);
        format!(
            "{kind}/{name}\n  labels {}\n  annotations {annotations:?}\n  selector {selector}\n",
            metadata["labels"]
        )
    };
    list(&found["items"]).iter().map(describe).collect::<String>().replace("  selector null\n", "")
}

#[test]
fn the_standard_stacks_names_marks_templates_and_selectors_never_change() {
    let world = World::new(STANDARD);
    world.run("apply --yes --no-wait").exits(0);
    insta::assert_snapshot!("aws", steady(&world, &in_aws(&world)));
    insta::assert_snapshot!("cluster", in_the_cluster(&world));

    let map = live::object(&world, "/api/v1/namespaces/kube-system/configmaps/fitout-stack-default");
    let record = text(&map["data"]["record"]).replace(&format!("\"{}\"", env!("CARGO_PKG_VERSION")), "\"VERSION\"");
    insta::assert_snapshot!("record", steady(&world, &serde_json::from_str(&record).unwrap()));
    assert!(world.kube_writes().iter().any(|call| call.resource == "leases" && call.name == "fitout-lock-default"));
}

#[test]
fn the_json_of_each_command_keeps_its_fields() {
    let world = World::new(&stack(ONE_ACCOUNT));
    let mut results = String::new();
    let mut note = |args: &str| {
        let run = world.run(&format!("{args} --output json"));
        let result = steady(&world, &serde_json::from_str(&run.stdout).expect(args));
        results += &format!("$ fitout {args}: status {}\n{result}\n\n", run.code.unwrap());
    };
    ["validate", "render", "graph", "plan", "apply --yes", "status"].into_iter().for_each(&mut note);
    world.kubectl(&["delete", "serviceaccount", "app"]);
    ["pause --for 1h --reason checks", "repair", "resume", "repair", "destroy --yes"].into_iter().for_each(&mut note);
    world.edit("serviceAccounts", "serviceAcounts");
    ["validate", "plan"].into_iter().for_each(&mut note);
    insta::assert_snapshot!("json", results);
}
