//! What results show, and what they must not.

use fitout_sandbox::Fault;
use serde_json::json;

use super::ONE_ACCOUNT;
use super::live::{self, list};
use crate::harness::{Run, STANDARD, World, stack};

fn both(run: &Run) -> String {
    format!("{}{}", run.stdout, run.stderr)
}

#[test]
fn user_data_and_add_on_values_show_as_digests_unless_asked_for() {
    let world = World::new(&stack(
        "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 0, max: 1}, scripts: ['join hunter2']}}
addons: {vpc-cni: {configurationValues: {env: {TOKEN: hunter3}}}}",
    ));
    let revealed = world.run("plan --show-sensitive").exits(0).says("hunter2").says("hunter3");
    assert!(!revealed.stderr.contains("hunter"));
    let secret_key = world.env().into_iter().find(|(name, _)| *name == "AWS_SECRET_ACCESS_KEY").unwrap().1;
    for args in ["plan", "plan -o json", "plan -o markdown", "apply --yes --no-wait --log-level trace -o json"] {
        let told = both(&world.run(args).exits(0).says("sha256:"));
        for secret in ["hunter", "k8s-aws-v1.", &secret_key] {
            assert!(!told.contains(secret), "{args} shows {secret}:\n{told}");
        }
    }
}

#[test]
fn control_characters_from_the_file_the_cluster_or_aws_stay_text() {
    let group = "nodeGroups: {main: {instanceTypes: [m6i.large], scaling: {min: 0, max: 1}}}";
    let note = r#"annotations: {note: "\e[2Jgone\n``` \u202e"}"#;
    let world = World::applied(&stack(&format!("serviceAccounts: {{default/app: {{{note}}}}}\n{group}")));
    let path = "/api/v1/namespaces/default/serviceaccounts/app";
    assert_eq!(live::object(&world, path)["metadata"]["annotations"]["note"], "\x1b[2Jgone\n``` \u{202e}");
    world.kubectl(&["annotate", "--overwrite", "serviceaccount", "app", "note=\x1b]0;title\x07\u{9b}"]);
    world.inject(Fault::error(400, "InvalidRequestException", "bad\x1b[31m\r").on("eks", "ListNodegroups"));
    for args in ["plan", "plan -o markdown", "apply --yes"] {
        let told = both(&world.run(args).exits(1).says("gone").says("bad"));
        assert!(!told.contains(|c: char| (c.is_control() && c != '\n') || c == '\u{202e}'), "{args}: {told:?}");
        if args.ends_with("markdown") {
            assert!(told.contains("\n````diff\n"), "the fence must outlast the text's own:\n{told}");
        }
    }
}

#[test]
fn a_plan_shows_each_field_with_its_impact_as_text_and_as_markdown() {
    let world = World::applied(&stack(&format!("tags: {{Team: a, Old: x}}\n{ONE_ACCOUNT}")));
    world.write(&stack(&format!("tags: {{Team: b}}\n{}", ONE_ACCOUNT.replace("ReadOnly", "Full"))));
    let digest = world.run("plan -o json").json()["digest"].take();
    for format in ["text", "markdown"] {
        let run = world.run(&format!("plan -o {format}")).exits(0);
        assert_eq!(run.stderr, "");
        insta::assert_snapshot!(format!("plan_as_{format}"), run.stdout.replace(live::text(&digest), "DIGEST"));
    }
}

#[test]
fn the_graph_lists_each_resource_after_what_it_needs_under_the_plans_addresses() {
    let world = World::new(STANDARD);
    let (graph, mermaid) = (world.run("graph -o json").exits(0).json(), world.run("graph").exits(0).stdout);
    let (mut seen, mut edges) = (Vec::new(), 0);
    for resource in list(&graph["resources"]) {
        assert!(list(&resource["needs"]).iter().all(|need| seen.contains(&&need["address"])), "{resource}");
        assert!(mermaid.contains(&format!("[{}]", resource["address"])), "{resource}");
        edges += list(&resource["needs"]).len();
        seen.push(&resource["address"]);
    }
    assert_eq!(mermaid.matches("-->").count(), edges);
    let class = list(&graph["resources"]).iter().find(|it| it["address"] == "StorageClass/efs-sc").unwrap();
    assert!(list(&class["needs"]).contains(&json!({"address": "MountTargets/shared", "ready": true})));
    let plan = world.run("plan -o json").exits(0).json();
    assert_eq!(list(&plan["changes"]).iter().map(|change| &change["address"]).collect::<Vec<_>>(), seen);
}
