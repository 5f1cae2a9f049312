//! Stack files that change under a running daemon.

use std::fs;
use std::os::unix::fs::symlink;

use fitout_sandbox::wait_until;
use serde_json::json;

use super::running::Daemon;
use super::{daemon_set_uid, delete_daemon_set, role, small, team};
use crate::harness::World;

#[test]
fn a_broken_file_leaves_the_last_good_stack_in_force_until_an_editor_mends_it() {
    let world = World::applied(&small());
    let (daemon, role) = (Daemon::start(&world, ""), role(&world));
    world.edit("workloads", "worklods");
    wait_until("the error counts", || daemon.metric("fitout_config_errors", "") == 1.0);
    let error = daemon.status()["fileErrors"][0].take();
    assert_eq!(error["file"], "fitout.yaml");
    assert!(error["message"].as_str().unwrap().contains("fitout.yaml:4:1"), "{error}");
    daemon.assert_repairs(&world);
    assert_eq!(daemon.log().matches("stays in force").count(), 1);

    let draft = world.dir().join(".fitout.yaml.swp");
    fs::write(&draft, small().replace("Team: one", "Team: two")).unwrap();
    fs::rename(draft, world.file()).unwrap();
    wait_until("the new tag is set", || team(&world, &role) == "two");
    assert_eq!(daemon.status()["fileErrors"], json!([]));
}

#[test]
fn a_config_map_swap_that_changes_only_a_base_is_followed_and_a_file_that_goes_deletes_nothing() {
    let world = World::applied(&small());
    let (folder, role) = (world.dir().join("stacks"), role(&world));
    // As the kubelet does it.
    let publish = |version: &str| {
        fs::create_dir_all(folder.join(version)).unwrap();
        fs::write(folder.join(version).join("_base.yaml"), small().replace("one", &version[2..])).unwrap();
        let own = "extends: _base.yaml\nunattended: {allow: [delete], pruneAfter: 0s}\n";
        fs::write(folder.join(version).join("demo.yaml"), own).unwrap();
        symlink(version, folder.join("..data_tmp")).unwrap();
        fs::rename(folder.join("..data_tmp"), folder.join("..data")).unwrap();
    };
    publish("..one");
    for name in ["_base.yaml", "demo.yaml"] {
        symlink(format!("..data/{name}"), folder.join(name)).unwrap();
    }
    let mut daemon = Daemon::start(&world, "-f stacks");
    publish("..two");
    fs::remove_dir_all(folder.join("..one")).unwrap();
    wait_until("the new tag is set", || team(&world, &role) == "two");
    daemon.assert_repairs(&world);

    world.clear_calls();
    fs::remove_file(folder.join("demo.yaml")).unwrap();
    wait_until("the stack is let go", || super::leader(&world, "default").is_none());
    assert_eq!(daemon.status()["stacks"], json!([]));
    assert!(!daemon.request("GET", "/metrics").1.contains("stack=\""));
    delete_daemon_set(&world);
    daemon.stop();
    assert_eq!((daemon_set_uid(&world), team(&world, &role)), (None, "two".into()));
    assert!(world.writes().is_empty());
    assert!(world.kube_writes().iter().all(|it| it.verb != "delete" || it.resource == "leases"));
}

#[test]
fn a_daemon_with_no_stack_to_run_or_no_place_to_listen_fails_at_once() {
    let world = World::new("");
    world.run("run").exits(1).says("fitout.yaml");
    world.run("run -f missing.yaml").exits(1).says("missing.yaml");
    fs::create_dir(world.dir().join("empty")).unwrap();
    world.run("run -f empty").exits(1).says("holds no stack file");
    world.write(&small());
    world.run("run --cluster other").exits(1).says("is for the cluster other");
    world.run("run --interval 0s").exits(1).says("the shortest is 1s");
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.run(&format!("run --listen {}", taken.local_addr().unwrap())).exits(1).says("cannot listen on");
    assert!(world.calls().is_empty());
}
