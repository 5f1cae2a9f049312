//! A seeded walk through edits and drifts.

use serde_json::json;

use super::support::*;
use crate::harness::{World, stack};

/// Each line of the file, with the forms that it takes. `identity` is not among them: a move to Pod Identity takes a
/// second apply by design, as the old trust has to outlive the old pods.
const LINES: [&[&str]; 4] = [
    &["", "tags: {Team: a}", "tags: {Team: b, Cost: c}"],
    &["", "serviceAccounts: {default/a: {}}", "serviceAccounts: {default/a: {labels: {x: y}}, default/b: {}}"],
    &[
        "",
        "fileSystems: {shared: {storageClass: {}, accessPoints: {app: {path: /a, volume: {}}}}}",
        "fileSystems: {shared: {requireTls: true, storageClass: {directoryPerms: 755}, allowCidrs: [10.9.0.0/16]}}",
        "fileSystems: {shared: {securityGroup: {name: nfs}, accessPoints: {app: {path: /b, volume: {}}}}}",
    ],
    &["", "workloads: {efsCsi: {}}", "workloads: {efsCsi: {logLevel: 5}, nodeTerminationHandler: {}}"],
];

fn drift(world: &World, kind: usize) {
    match kind {
        0 => lose_record(world),
        1 => _ = kubectl(world, "delete storageclass,daemonset,clusterrole -l fitout/stack --wait=false"),
        2 => {
            for target in file_systems(world).iter().filter_map(|id| targets(world, id).pop()) {
                world.aws("efs", "DeleteMountTarget", json!({"MountTargetId": target}));
            }
        }
        _ => {
            for role in items(&world.aws("iam", "ListRoles", json!({"PathPrefix": "/fitout/"}))["Roles"]) {
                let document = policy("*").to_string();
                let extra = json!({"RoleName": role["RoleName"], "PolicyName": "extra", "PolicyDocument": document});
                world.aws("iam", "PutRolePolicy", extra);
            }
        }
    }
}

#[test]
fn after_any_edit_and_any_drift_one_apply_leaves_an_empty_plan_and_the_same_data() {
    let mut state = 7_u64;
    let mut pick = |choices: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % choices
    };
    let world = applied(LINES[2][1]);
    let data = file_systems(&world);
    for _ in 0..12 {
        let (keys, kind) = (LINES.map(|forms| forms[pick(forms.len())]).join("\n"), pick(4));
        println!("drift {kind}, then:\n{keys}");
        drift(&world, kind);
        world.write(&stack(&keys));
        apply(&world);
        world.run("plan --detailed-exitcode").exits(0);
        assert_eq!(file_systems(&world), data);
    }
    world.run("destroy --yes --delete-data shared").exits(0);
    assert_eq!(remains(&world), [""; 0]);
}
