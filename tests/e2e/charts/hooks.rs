//! Install and upgrade hooks.

use std::process::Stdio;

use fitout_sandbox::wait_until;

use super::*;
use crate::day_two::support::lose_record;

fn job(name: &str, events: &str, weight: i32, image: &str) -> String {
    format!(
        "apiVersion: batch/v1
kind: Job
metadata:
  name: {name}
  annotations: {{helm.sh/hook: '{events}', helm.sh/hook-weight: '{weight}', helm.sh/hook-delete-policy: hook-succeeded}}
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 0
  template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: \"{image}\"}}]}}}}"
    )
}

/// The Jobs that were made since the log was cleared.
fn jobs(world: &World) -> Vec<String> {
    written(world).iter().filter_map(|it| it.strip_prefix("patch jobs ")).map(String::from).collect()
}

#[test]
fn hooks_run_once_for_each_change_by_weight() {
    let both = "pre-install,pre-upgrade";
    let hooks = [
        job("a-late", both, 5, "a"),
        job("b-early", both, -1, "a"),
        job("after", "post-install", 0, "a"),
        job("probe", "test", 0, "a"),
    ];
    let world = with_chart(&format!("{NODES}\n{APP}"), &[&hooks.join("\n---\n"), SETTINGS]);
    world.run("plan").exits(0).says(r#"pre-install: ["Job/shop/b-early","Job/shop/a-late"]"#).says("Hooks/app/post");
    world.run("apply --yes").exits(0);
    assert_in_order(
        &written(&world),
        &["patch jobs b-early", "patch jobs a-late", "settings", "patch jobs after", "delete jobs after"],
    );
    assert_eq!(jobs(&world).len(), 3);
    world.assert_at_rest();

    kubectl(&world, "delete configmap settings");
    world.run("repair").exits(0);
    lose_record(&world);
    world.run("repair").exits(0);
    assert_eq!(jobs(&world), [""; 0]);
    let ignore = "ignore: [Chart/app]\ncharts:";
    world.edit("red", "blue");
    world.edit("charts:", ignore);
    world.run("apply --yes").exits(0);
    assert_eq!(jobs(&world), [""; 0]);
    world.edit(ignore, "charts:");
    world.run("apply --yes").exits(0);
    assert_eq!(jobs(&world), ["b-early", "a-late"]);
    world.assert_at_rest();
}

#[test]
fn a_killed_run_goes_on_with_the_hook_that_it_was_at() {
    let hooks = [job("first", "pre-install", 1, "a"), job("second", "post-install", 1, "a")];
    let world = with_chart(NODES, &[&hooks[0], &hooks[1], SETTINGS]);
    world.run("apply --yes").exits(0);
    world.write(&stack(&format!("{NODES}\n{APP}")));
    for name in ["first", "second"] {
        world.stall_pods(name, Some("ContainerCreating"));
    }
    for name in ["first", "second"] {
        let mut apply =
            world.fitout("apply --yes --no-lock").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until("the hook", || !get(&world, "job", name).is_null());
        apply.kill().and_then(|()| apply.wait()).unwrap();
        world.stall_pods(name, None);
    }
    world.run("apply --yes").exits(0);
    assert_eq!(jobs(&world), ["first", "second"]);
    world.assert_at_rest();
}

#[test]
fn a_failed_or_held_hook_keeps_the_change_back() {
    let migrate = job("migrate", "pre-upgrade", 0, "{{ .Values.colour }}");
    let world = with_chart(&format!("{NODES}\n{APP}"), &[&migrate, SETTINGS, DEPLOYMENT]);
    world.run("apply --yes").exits(0);
    world.edit("colour: red", "colour: red, tag: 2");
    world.run("repair").exits(2);
    assert_eq!(jobs(&world), [""; 0]);

    world.edit("colour: red, tag: 2", "colour: fail");
    world.run("apply --yes").exits(1).says("logs job/migrate").says("Failed: Hooks/app/pre");
    world.run("repair").exits(2).says("`fitout apply` runs it again");
    assert_eq!((jobs(&world).len(), get(&world, "configmap", "settings")["data"]["colour"].take()), (1, "red".into()));
    world.run("apply --yes").exits(1);
    assert_eq!(jobs(&world).len(), 2);
    world.edit("fail", "green");
    world.run("repair").exits(0);
    assert_at_rest_unattended(&world);
}

#[test]
fn an_object_that_was_there_before_does_not_make_an_install_an_upgrade() {
    let hook = "{apiVersion: v1, kind: ConfigMap, metadata: {name: hook, annotations: {helm.sh/hook: post-install}}}";
    let world = with_chart(APP, &[hook, SETTINGS, "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}"]);
    world.kubectl(&["create", "namespace", "shop"]);
    kubectl(&world, "create configmap other");
    world.run("repair").exits(1).says("conflict");
    world.run("apply --yes --adopt").exits(0);
    assert!(!get(&world, "configmap", "hook").is_null());
}

#[test]
fn a_change_that_comes_a_second_time_runs_its_hook_again() {
    let migrate = job("migrate", "pre-upgrade", 0, "a").replace("hook-succeeded", "before-hook-creation");
    let world = with_chart(
        &format!("{NODES}\n{APP}"),
        &[SETTINGS, &format!("{{{{ if eq .Values.colour \"blue\" }}}}\n{migrate}\n{{{{ end }}}}")],
    );
    world.edit("charts:", "ignore: [Job/shop/migrate]\ncharts:");
    world.run("apply --yes").exits(0);
    for (from, to) in
        [("colour: red", "colour: blue"), ("colour: blue", "colour: red"), ("colour: red", "colour: blue")]
    {
        world.edit(from, to);
        world.run("apply --yes").exits(0);
    }
    assert_eq!(jobs(&world), ["migrate", "migrate"]);
}
