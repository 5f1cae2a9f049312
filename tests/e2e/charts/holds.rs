//! What an unattended writer leaves alone in a chart.

use super::*;
use crate::day_two::support::lose_record;

const PRUNING: &str = "unattended: {allow: [delete], pruneAfter: 0s}";

fn map(name: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")
}

/// `repair` holds something, and writes none of the chart.
#[track_caller]
fn assert_held(world: &World, code: i32) {
    world.clear_calls();
    world.run("repair").exits(code);
    assert_eq!(written(world), [""; 0]);
}

#[test]
fn a_pause_on_a_chart_holds_the_pruning_of_its_objects() {
    let world = with_chart(&format!("{APP}\n{PRUNING}"), &[SETTINGS, &map("old")]);
    world.run("apply --yes").exits(0);
    world.run("pause Chart/app").exits(0);
    write_chart(&world, "1.0.0", &[SETTINGS]);
    assert_held(&world, 2);
    world.run("resume Chart/app").exits(0);
    world.run("repair").exits(0);
    assert_eq!(written(&world), ["delete configmaps old"]);
}

#[test]
fn a_held_delete_is_not_made_through_its_namespace() {
    let elsewhere = "{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: aside}}";
    let world = with_chart(&format!("{APP}\n{PRUNING}\nnamespaces: {{aside: {{}}}}"), &[SETTINGS, elsewhere]);
    world.run("apply --yes").exits(0);
    write_chart(&world, "2.0.0", &[SETTINGS]);
    world.edit("namespaces: {aside: {}}", "");
    assert_held(&world, 2);
}

#[test]
fn no_part_of_another_version_gets_past_a_lost_record_or_a_change_that_stopped_halfway() {
    let world = with_chart(APP, &[SETTINGS, "{apiVersion: v1, kind: Service, metadata: {name: refused}}"]);
    world.run("apply --yes").exits(1);
    write_chart(&world, "2.0.0", &[SETTINGS]);
    assert_held(&world, 2);
    world.run("apply --yes").exits(0);

    write_chart(&world, "3.0.0", &[SETTINGS, "{apiVersion: v1, kind: Service, metadata: {name: refused}}"]);
    world.run("apply --yes").exits(1);
    write_chart(&world, "2.0.0", &[SETTINGS, "# again"]);
    assert_held(&world, 2);
    world.run("apply --yes").exits(0);

    write_chart(&world, "4.0.0", &[SETTINGS, &map("new")]);
    lose_record(&world);
    assert_held(&world, 2);
}

#[test]
fn a_release_or_a_hook_of_helms_is_left_to_it() {
    let world = with_chart(APP, &[SETTINGS]);
    let chart = world.dir().join("app");
    assert!(
        world.helm(&["install", "app", chart.to_str().unwrap(), "-n", "shop", "--create-namespace"]).status.success()
    );
    write_chart(&world, "2.0.0", &[SETTINGS, &map("new")]);
    assert_held(&world, 1);
    world.run("apply --yes --adopt").exits(0);

    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: pre-upgrade}}}";
    kubectl(&world, "create configmap hook");
    kubectl(&world, "annotate configmap hook helm.sh/hook=pre-upgrade meta.helm.sh/release-name=other");
    write_chart(&world, "2.0.0", &[SETTINGS, &map("new"), hook]);
    assert_held(&world, 1);
}

#[test]
fn a_generated_value_that_comes_later_takes_a_person_and_an_earlier_one_is_never_shown() {
    let login = r#"
{{- $password := .Values.password | default (randAlphaNum 12) }}
apiVersion: v1
kind: ConfigMap
metadata: {name: login}
data: {password: {{ $password | quote }}, url: "{{ if .Values.url }}pg://u:{{ $password }}@db{{ end }}"}
"#;
    let world = with_chart(&APP.replace("values:", "keepGenerated: true, values:"), &[login]);
    world.run("apply --yes").exits(0);
    world.edit("colour: red", "url: true");
    let password = get(&world, "configmap", "login")["data"]["password"].take();
    write_chart(&world, "1.0.0", &[&login.replace(" url:", " link:")]);
    world.run("plan").exits(0).says("data.link will be generated anew");
    assert_held(&world, 2);

    world.edit("url: true", "password: mine");
    let plan = world.run("plan -o json").exits(0).says("mine");
    assert!(!plan.stdout.contains(password.as_str().unwrap()), "{}", plan.stdout);
}
