//! EFS access points, their volumes and the file system's policy.

use fitout_sandbox::wait_until;
use serde_json::{Value, json};

use super::support::*;
use crate::harness::{World, stack};

const UPLOADS: &str = "accessPoints: {uploads: {path: /uploads, uid: 1000, volume: {claim: default/uploads}}}";

fn shared(keys: &str) -> String {
    stack(&format!("fileSystems: {{shared: {{{keys}}}}}"))
}

fn volume(world: &World) -> Value {
    world.kube_get("/api/v1/persistentvolumes/shared-uploads").unwrap()
}

#[test]
fn the_drivers_access_points_are_never_adopted_or_pruned() {
    let world = World::applied(&shared(""));
    let drivers = json!({
        "FileSystemId": file_system(&world), "ClientToken": "pvc-1", "PosixUser": { "Uid": 1000, "Gid": 1000 },
        "RootDirectory": { "Path": "/uploads" }, "Tags": [{ "Key": "efs.csi.aws.com/cluster", "Value": "true" }],
    });
    let id = world.aws("efs", "CreateAccessPoint", drivers)["AccessPointId"].take();
    world.write(&shared(UPLOADS));
    world.run("apply --yes --adopt").exits(0);
    assert_eq!(access_points(&world).len(), 2);
    lose_record(&world);
    world.write(&shared(""));
    world.run("apply --yes").exits(0);
    world.run("destroy --yes").exits(0);
    assert_eq!(access_points(&world).iter().map(|it| &it["AccessPointId"]).collect::<Vec<_>>(), [&id]);
    assert!(!world.writes().iter().any(|call| call.resource == id));
}

#[test]
fn an_access_point_that_a_claim_mounts_through_is_neither_replaced_nor_pruned() {
    let world = World::applied(&shared(UPLOADS));
    let handle = || {
        let point = &access_points(&world)[0];
        format!("{}::{}", point["FileSystemId"].as_str().unwrap(), point["AccessPointId"].as_str().unwrap())
    };
    assert_eq!(volume(&world)["spec"]["csi"]["volumeHandle"], handle());

    world.edit("uid: 1000", "uid: 2000");
    assert_lists(&world.run("repair -o json").exits(2), "held", &["AccessPoint/shared/uploads replace disruptive"]);
    apply(&world);
    assert_eq!(volume(&world)["spec"]["csi"]["volumeHandle"], handle());

    let spec = json!({
        "accessModes": ["ReadWriteMany"], "storageClassName": "", "resources": { "requests": { "storage": "1Gi" } },
    });
    let claim =
        json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": "uploads" }, "spec": spec });
    world.apply(&claim.to_string());
    wait_until("the claim is bound", || volume(&world)["status"]["phase"] == "Bound");
    world.assert_at_rest();
    let (before, uid) = (handle(), volume(&world)["metadata"]["uid"].take());
    for file in [shared(&UPLOADS.replace("1000", "3000")), shared("")] {
        world.write(&file);
        world.run("apply --yes").exits(1).says("default/uploads");
    }
    assert_eq!((handle(), volume(&world)["metadata"]["uid"].take()), (before, uid));
}

#[test]
fn requiring_tls_denies_plain_connections_and_still_lets_clients_mount() {
    let world = World::applied(&shared("requireTls: true"));
    let policy = || {
        let found = world.aws("efs", "DescribeFileSystemPolicy", json!({ "FileSystemId": file_system(&world) }));
        serde_json::from_str::<Value>(found["Policy"].as_str().unwrap()).unwrap()["Statement"].take()
    };
    let [allow, deny] = [0, 1].map(|index| policy()[index].take());
    assert!(allow["Effect"] == "Allow" && allow["Action"].to_string().contains("ClientMount"), "{allow}");
    assert_eq!((&deny["Effect"], &deny["Condition"]["Bool"]["aws:SecureTransport"]), (&json!("Deny"), &json!("false")));

    let own = "{Effect: Allow, Principal: {AWS: '123456789012'}, Action: ['elasticfilesystem:ClientMount']}";
    world.write(&shared(&format!("requireTls: true, policy: {{Version: '2012-10-17', Statement: [{own}]}}")));
    apply(&world);
    assert!(!policy().to_string().contains("ClientWrite") && policy()[1] == deny, "{}", policy());
    world.assert_at_rest();
}
