//! `import cluster` writes the workloads that run, so that adopting them loses nothing.

use super::*;
use crate::day_two::support::assert_no_deletes;
use crate::harness::stack;

const CONTROLLER: &str = "deployments/ebs-csi-controller";

/// Imports, adopts with nothing but safe changes, and returns the file.
#[track_caller]
fn move_in(world: &World) -> Value {
    let run = world.run(IMPORT).exits(0);
    assert_keeps_secret(&run);
    world.write(&run.stdout);
    assert_keeps_secret(&world.run(&format!("{ADOPT} --allow safe")).exits(0));
    assert_no_deletes(world);
    world.assert_at_rest();
    serde_saphyr::from_str(&run.stdout).unwrap()
}

#[test]
fn a_driver_comes_with_its_role_registry_and_options_and_keeps_variables_that_are_not_printed() {
    let world = World::new("");
    let arn = irsa_role(&world);
    install(&world, "disks", &ebs("v1.50.0", Some(&arn)));
    let revealed = world.run(&format!("{IMPORT} --show-sensitive")).exits(0).stdout;
    assert_eq!((revealed.matches(SECRET).count(), revealed.contains("ignore:")), (2, false), "{revealed}");

    let file = move_in(&world);
    let ebs = &file["workloads"]["ebsCsi"];
    assert_eq!(json!([ebs["namespace"], ebs["version"], ebs["registry"]]), json!(["storage", "v1.50.0", MIRROR]));
    assert_eq!(ebs["images"], json!({"attacher": {"repository": "other.test/attacher", "tag": "v4.8.0"}}));
    assert_eq!(ebs["volumeTags"], json!({"team": "a", "owners": "ann;bob"}));
    assert_eq!(json!([ebs["volumeAttachLimit"], ebs["node"]["hostNetwork"], ebs["resizer"]]), json!([20, true, false]));
    assert_eq!(ebs["controller"]["extraArgs"], json!(["--warn-on-invalid-tag=true"]));
    assert!(ebs["role"]["name"] == "ebs" && ebs["role"]["inlinePolicies"]["keys"].is_object(), "{ebs}");
    assert!(file["serviceAccounts"].is_null());

    // They outlast a later write too.
    world.edit("version: v1.50.0", "version: v1.51.0");
    world.run("apply --yes --no-wait").exits(0);
    let pods = template(&world, CONTROLLER).to_string();
    assert!(pods.contains(":v1.51.0") && pods.contains("--timeout=9m") && pods.matches(SECRET).count() == 2, "{pods}");
    world.assert_at_rest();
}

#[test]
fn a_driver_that_is_too_old_keeps_its_pods_until_the_file_stops_ignoring_them() {
    let world = World::new("");
    let mut objects = ebs("v1.6.2", None);
    let snapshotter = json!({"name": "csi-snapshotter", "image": "other.test/snapshotter:v6.0.1"});
    objects[1]["spec"]["template"]["spec"]["containers"].as_array_mut().unwrap().push(snapshotter);
    install(&world, "disks", &objects);
    associate(&world);
    let before = template(&world, CONTROLLER);
    world.run(IMPORT).exits(0).says("the version of workloads.ebsCsi").says("lacks the snapshot CRDs");
    let mut file = move_in(&world);
    assert_eq!(template(&world, CONTROLLER), before);
    assert_eq!(file["workloads"]["ebsCsi"]["identity"], "podIdentity");

    file.as_object_mut().unwrap().remove("ignore");
    world.write(&file.to_string());
    let plan = world.run("plan -o json").exits(0).says("HTTPS_PROXY of ebs-plugin");
    assert_plans(&plan, &["Deployment/storage/ebs-csi-controller update disruptive"]);
    world.run("apply --yes --no-wait").exits(0);
    let pods = template(&world, CONTROLLER).to_string();
    assert!(["v1.6.2", "other.test", "PROXY", "CSI_ENDPOINT"].iter().all(|old| !pods.contains(old)), "{pods}");
    world.assert_at_rest();
}

#[test]
fn a_handler_is_adopted_under_its_releases_name_and_the_efs_node_pods_are_not_restarted() {
    let world = World::new("");
    let env = json!([{"name": "CORDON_ONLY", "value": "true"}, {"name": "WEBHOOK_URL", "value": SECRET}]);
    let image = "public.ecr.aws/efs-csi-driver/amazon/aws-efs-csi-driver:v3.4.1";
    let efs = |args: Value| json!({"containers": [{"name": "efs-plugin", "image": image, "args": args}]});
    let mut controller = efs(json!(["--tags=team:a"]));
    controller["serviceAccountName"] = "ebs".into();
    let objects = [
        account("ebs", Some(&irsa_role(&world))),
        handler("DaemonSet", "spot-handler", env),
        cluster_role("spot-handler", &[("", "pods", &["list", "delete"])]),
        runner("Deployment", "efs-csi-controller", controller),
        runner(
            "DaemonSet",
            "efs-csi-node",
            efs(json!(["--volume-attach-limit-opt-in=false", "--volume-attach-limit=20"])),
        ),
    ];
    install(&world, "spot", &objects);
    let before = template(&world, "daemonsets/efs-csi-node");
    let workloads = move_in(&world)["workloads"].take();
    assert_eq!(template(&world, "daemonsets/efs-csi-node"), before);
    assert_eq!(
        json!([workloads["efsCsi"]["tags"], workloads["efsCsi"]["volumeAttachLimit"]]),
        json!([{"team": "a"}, null])
    );
    assert_eq!(workloads["nodeTerminationHandler"]["cordonOnly"], true);
    let running = world.kubectl(&["-n", "storage", "get", "daemonsets", "-o", "name"]);
    assert_eq!(running, "daemonset.apps/efs-csi-node\ndaemonset.apps/spot-handler\n");
    assert!(template(&world, "daemonsets/spot-handler").to_string().contains(SECRET));
    assert!(
        get(&world, "/apis/rbac.authorization.k8s.io/v1/clusterroles/spot-handler")["rules"]
            .to_string()
            .contains("delete")
    );
}

#[test]
fn a_role_that_was_adopted_as_a_service_accounts_moves_to_the_workload() {
    let role = "role: {name: ebs, inlinePolicies: {keys: {Version: '2012-10-17', Statement: \
                [{Effect: Allow, Action: 'kms:Decrypt', Resource: '*'}]}}}";
    let entry = format!("serviceAccounts: {{storage/ebs: {{create: false, {role}}}}}");
    let world = World::new(&stack(&entry));
    let arn = irsa_role(&world);
    install(&world, "disks", &ebs("v1.64.0", Some(&arn)));
    world.run(ADOPT).exits(0);
    let workload =
        format!("workloads: {{ebsCsi: {{namespace: storage, controller: {{serviceAccount: ebs}}, {role}}}}}");
    world.write(&stack(&format!("{entry}\n{workload}")));
    world.run("validate").exits(1).says("move this entry's `role`");

    world.write(&stack(&workload));
    world.run(ADOPT).exits(0);
    assert_no_deletes(&world);
    world.assert_at_rest();
}
