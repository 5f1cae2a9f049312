//! A bad file is refused with its place and cause, before any call.

use crate::harness::{STANDARD, World, stack};

#[test]
fn every_command_reports_each_problem_on_a_line_of_its_own_and_makes_no_call() {
    let world = World::new(&stack(
        "nodeGroups:
  main: {instanceTypes: [m6i.large, m7g.large]}
  other: {instanceTypes: [m6i.large], lables: {}}
tags: {a: b, a: c}",
    ));
    for command in ["validate", "render", "graph", "plan", "status", "apply --yes"] {
        let run = world.run(command).exits(1).says("did you mean `labels`").says("is x86 and `m7g.large` is Arm");
        let places: Vec<_> = run.stderr.lines().map(|line| line.split(": ").take(2).collect::<Vec<_>>()).collect();
        let expected = ["fitout.yaml:4:10", "fitout.yaml:5:39", "fitout.yaml:6:14"].map(|place| ["error", place]);
        assert_eq!(places, expected, "{command}: {}", run.stderr);
        assert_eq!(run.stdout, "");
    }
    assert!(world.calls().is_empty() && world.kube_calls().is_empty());
}

#[test]
fn what_can_be_known_offline_is_refused_offline() {
    let world = World::new("");
    let laughs: String = (1..40).map(|n| format!("x-{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let group = |keys: &str| stack(&format!("nodeGroups: {{a: {{instanceTypes: [m6i.large], {keys}}}}}"));
    for (file, cause) in [
        (String::new(), "the file is empty"),
        ("#".repeat((4 << 20) + 1), "4 MiB"),
        (format!("a: {}{}", "[".repeat(100), "]".repeat(100)), "nested deeper"),
        (format!("x-0: &a0 [ha]\n{laughs}"), "aliases expanded"),
        (stack(&format!("nodeRole: {{name: {}}}\n{}", "r".repeat(65), super::ONE_GROUP)), "nodeRole.name"),
        (stack("tags: {'aws:owner': me}"), "tags.aws:owner"),
        (group("scaling: {min: 3, max: 2}"), "nodeGroups.a.scaling"),
        (group("capacityType: cheap"), "nodeGroups.a.capacityType"),
        (stack("fileSystems: {a: {lifecycle: {infrequentAccessAfterDays: 31}}}"), "infrequentAccessAfterDays"),
        (stack("workloads: {ebsCsi: {volumeTags: {a: 'b,c'}}}"), "volumeTags"),
    ] {
        world.write(&file);
        world.run("apply --yes").exits(1).says("error: fitout.yaml:").says(cause);
    }
    world.run("plan -f absent.yaml").exits(1).says("absent.yaml");
    assert!(world.calls().is_empty() && world.kube_calls().is_empty());
}

#[test]
fn a_file_gives_the_same_plan_however_it_was_saved() {
    let world = World::new(STANDARD);
    let clean = world.run("plan").exits(0).stdout;
    world.write(&format!("\u{feff}{}", STANDARD.replace('\n', "\r\n").replace("NoSchedule", "NO_SCHEDULE")));
    let changes = |plan: &str| plan.split("Digest:").next().unwrap().to_owned();
    assert_eq!(changes(&world.run("plan").exits(0).stdout), changes(&clean));
}
