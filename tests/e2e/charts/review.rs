//! Plans and results as a reviewer reads them.

use fitout_sandbox::Fault;

use super::*;

fn role(actions: &str) -> String {
    let statements = format!(
        "[{{Effect: Allow, Action: [{actions}], Resource: '*'}}, {{Effect: Allow, Action: 'sqs:SendMessage', Resource: 'arn:aws:sqs:*:*:jobs'}}]"
    );
    format!(
        "serviceAccounts: {{default/app: {{role: {{policy: {{Version: '2012-10-17', Statement: {statements}}}}}}}}}"
    )
}

#[test]
fn new_objects_are_summed_up_by_chart_and_shown_whole_on_request() {
    let world = with_chart(APP, &[SETTINGS, DEPLOYMENT]);
    for format in ["text", "markdown"] {
        let plan = world.run(&format!("plan -o {format}")).exits(0).says("3 new objects");
        let plan = plan.says("1 ConfigMap, 1 Deployment, 1 Service").says("web:1");
        assert!(!plan.stdout.contains("ConfigMap/shop/settings"), "{}", plan.stdout);
    }
    world.run("plan --show-objects").exits(0).says("ConfigMap/shop/settings").says("colour: red");
    let change = world.run("plan -o json").json()["changes"][1].take();
    assert_eq!((&change["partOf"], &change["objects"]), (&"Chart/app".into(), &Value::Null));
}

#[test]
fn a_policy_shows_the_action_that_changes_and_a_result_no_old_arn() {
    let world = World::applied(&stack(&role("'s3:GetObject'")));
    world.write(&stack(&role("'s3:GetObject', 's3:PutObject'")));
    let run = world.run("apply --yes").exits(0).says(r#".Action: "s3:PutObject""#);
    assert!(!run.stdout.contains("sqs:") && !run.stdout.contains("arn:aws:iam"), "{}", run.stdout);
}

#[test]
fn a_fleet_ends_with_what_failed() {
    let world = World::new("");
    write_file(&world, "fleet/a.yaml", &stack("name: a\nnamespaces: {shop: {}}"));
    write_file(&world, "fleet/b.yaml", &stack(&format!("name: b\n{}", role("'s3:GetObject'"))));
    world.inject(Fault::deny().on("iam", "CreateRole"));
    let run =
        world.run("apply --yes -f fleet").exits(1).says("us-east-1/demo/b  Failed: IamRole/default/app. Made 1 change");
    assert!(run.stdout.ends_with("1 of 2 stacks failed: us-east-1/demo/b.\n"), "{}", run.stdout);
}

#[test]
fn a_missing_file_points_to_import_and_a_null_over_a_base_draws_a_warning() {
    let world = World::new("extends: base.yaml\nnodeGroups: {main: null}\n");
    write_file(&world, "base.yaml", &stack(NODES));
    world.run("validate").exits(0).says("fitout.yaml:2:").says("a null does not remove");
    std::fs::remove_file(world.file()).unwrap();
    world.run("plan").exits(1).says("fitout import cluster NAME");
}

#[test]
fn the_first_cluster_guides_file_draws_no_warning() {
    let guide = include_str!("../../../docs/first-cluster.md");
    let file = guide.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let cluster = file.lines().position(|line| line.starts_with("cluster:")).unwrap();
    let keys: Vec<_> = file.lines().skip(cluster + 1).skip_while(|line| line.starts_with(' ')).collect();
    let world = World::new(&stack(&keys.join("\n")));
    assert_eq!(world.run("doctor -o json").exits(0).json()["findings"], serde_json::json!([]));
}
