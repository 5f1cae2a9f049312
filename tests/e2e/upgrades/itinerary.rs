//! What an upgrade does, in which order, and that its plan said so.

use super::*;

fn steps(world: &World) -> Vec<String> {
    let step = |it: &Value| {
        let version = it["differences"].as_array().unwrap().iter().find(|it| it["field"] == "version");
        let to = version.and_then(|it| it["to"].as_str()?.split('-').next()).unwrap_or("-");
        format!("{} {to}", text(&it["address"]).rsplit('/').next().unwrap())
    };
    world.run("plan -o json").exits(0).json()["itinerary"].as_array().unwrap().iter().map(step).collect()
}

#[test]
fn two_minors_go_in_one_apply_in_the_order_that_the_plan_shows() {
    let addons = "addons: {coredns: {version: v1.11.4}, kube-proxy: {}, vpc-cni: {version: default}}";
    let world = due("1.36", &format!("{GROUPS}\n{addons}"));
    world.edit("coredns: {version: v1.11.4}", "coredns: {}");
    world.deploy_web(2);
    let expected = [
        "coredns v1.12.4",
        "demo 1.35",
        "a 1.35",
        "b 1.35",
        "kube-proxy v1.35.1",
        "demo 1.36",
        "a 1.36",
        "b 1.36",
        "kube-proxy v1.36.1",
    ];
    assert_eq!(steps(&world), expected);
    let plan =
        world.run("plan").says("cannot be undone").says("in all, 6 node(s) will be drained and 6 pod(s) will move");
    world.run("plan -o markdown").says("Itinerary");
    world.run("apply --yes --allow safe").exits(1).says("--allow does not list");
    world.assert_no_writes();

    world.run(&format!("apply --yes --expect {}", plan.stdout.split_whitespace().last().unwrap())).exits(0);
    assert_eq!(moves(&world), expected);
    world.assert_web_held();
    world.assert_at_rest();
}

#[test]
fn pins_that_are_raised_with_the_cluster_take_effect_when_it_gets_there() {
    let keys = "nodeGroups: {a: {instanceTypes: [m6i.large], scaling: {min: 1, max: 2}, version: \"1.34\"}}
addons: {kube-proxy: {version: v1.34.1}}";
    let world = due("1.36", keys);
    world.edit("\"1.34\"", "\"1.36\", ami: {release: 1.36.3-20270115}");
    world.edit("v1.34.1", "v1.36.3");
    let expected = ["demo 1.35", "a 1.35", "kube-proxy v1.35.1", "demo 1.36", "a 1.36", "kube-proxy v1.36.3"];
    assert_eq!(steps(&world), expected);
    world.run("apply --yes").exits(0);
    assert_eq!(moves(&world), expected);
    assert_eq!(world.group("a")["releaseVersion"], "1.36.3-20270115");
    world.assert_at_rest();
}

#[test]
fn nodes_that_trail_come_up_first_and_what_the_first_leg_makes_follows_too() {
    let world = due("1.36", ONE_GROUP);
    world.upgrade_cluster(&Cluster::demo(), "1.35");
    world.edit(
        "nodeGroups: {",
        "addons: {kube-proxy: {}}\nnodeGroups: {b: {instanceTypes: [m6a.large], scaling: {min: 1, max: 1}}, ",
    );
    world.run("apply --yes").exits(0);
    assert_eq!(moves(&world), ["a 1.35", "demo 1.36", "a 1.36", "b 1.36", "kube-proxy v1.36.1"]);
    world.assert_at_rest();
}

#[test]
fn a_group_with_its_own_image_gets_the_new_one_only_after_the_control_plane() {
    let world = due("1.36", &ONE_GROUP.replace("scaling", "ami: {id: ami-0123456789abcdef0}, scaling"));
    world.edit("abcdef0", "abcdef1");
    assert_refused(&world, "go one minor at a time");
    world.edit("1.36", "1.35");
    world.change_instance_type();
    world.run("apply --yes").exits(1).says("makes no such group during an upgrade");
    assert_eq!(world.actions(), [""; 0]);
    world.edit("m7i.large", "m6i.large");
    world.edit("abcdef1", "abcdef0");
    world.run("plan").says("runs 1.34 and trails the control plane's 1.35; give it a newer image");
    world.edit("abcdef0", "abcdef1");
    world.run("apply --yes").exits(0);
    assert_eq!(moves(&world), ["demo 1.35", "a -"]);
    world.assert_at_rest();
}

#[test]
fn the_image_in_a_users_template_decides_when_its_group_rolls() {
    let keys = "nodeGroups:
  a: {instanceTypes: [m6i.large], scaling: {min: 1, max: 2}, launchTemplate: {name: custom, version: 1}}
  b: {instanceTypes: [m6i.large], scaling: {min: 1, max: 2}, launchTemplate: {name: plain, version: 1}}";
    let world = World::new(&with_cluster("version: '1.34'", keys));
    let image = |id: &str| json!({ "ImageId": id });
    let monitoring = |is_on: bool| json!({ "Monitoring": { "Enabled": is_on } });
    for (name, first, second) in [
        ("custom", image("ami-0123456789abcdef0"), image("ami-0123456789abcdef1")),
        ("plain", monitoring(false), monitoring(true)),
    ] {
        let params = json!({ "LaunchTemplateId": world.make_template(name, first), "LaunchTemplateData": second });
        world.aws("ec2", "CreateLaunchTemplateVersion", params);
    }
    world.run("apply --yes").exits(0);
    world.edit("1.34", "1.35");
    world.edit("version: 1}", "version: 2}");
    world.clear_calls();
    world.run("apply --yes").exits(0);
    assert_eq!(moves(&world), ["b 1.34", "demo 1.35", "a -", "b 1.35"]);
    assert_eq!(world.actions().len(), 4);
    assert_eq!(["a", "b"].map(|entry| text(&world.group(entry)["launchTemplate"]["version"])), ["2", "2"]);
    world.assert_at_rest();
}

#[test]
fn a_version_below_the_live_one_is_a_warning_and_never_a_call() {
    let world = due("1.34", &format!("{ONE_GROUP}\nunattended: {{allow: [clusterUpgrade, nodeRoll]}}"));
    world.upgrade_cluster(&Cluster::demo(), "1.35");
    for command in ["plan --detailed-exitcode", "apply --yes", "repair", "doctor"] {
        world.run(command).exits(0).says("never rolls it back");
    }
    assert_eq!(world.actions(), [""; 0]);
}

#[test]
fn what_a_first_apply_makes_is_changed_and_removed_as_the_itinerary_says() {
    let map = |name: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: '{name}'}}, data: {{at: '${{{{ cluster.version }}}}'}}}}"
        )
    };
    let objects = format!(
        "manifests: {{m: {{namespace: default, objects: [{}, {}]}}}}",
        map("v-${{ cluster.version }}"),
        map("it")
    );
    let world = World::new(
        &with_cluster("version: '1.36'", &format!("{ONE_GROUP}\n{objects}")).replace("fitout/v1", "fitout/v2"),
    );
    let plan = world.run("plan -o json").exits(0).listed("itinerary");
    let leg = |new: &str, old: &str| {
        [
            "ClusterVersion/demo update disruptive".into(),
            "NodeGroup/a roll disruptive".into(),
            format!("ConfigMap/default/v-{new} create safe"),
            "ConfigMap/default/it update disruptive".into(),
            format!("ConfigMap/default/v-{old} delete delete"),
        ]
    };
    assert_eq!(plan, [leg("1.35", "1.34"), leg("1.36", "1.35")].concat());
    world.run("apply --yes").exits(0);
    assert_eq!(world.kube_get("/api/v1/namespaces/default/configmaps/it").unwrap()["data"]["at"], "1.36");
    world.assert_at_rest();
}

#[test]
fn an_ignored_version_prepares_nothing() {
    let world = due("1.36", "addons: {coredns: {version: v1.11.4}}\nignore: [ClusterVersion/demo]");
    world.edit("{version: v1.11.4}", "{}");
    world.run("apply --yes").exits(0);
    assert_eq!(world.actions(), [""; 0]);
}
