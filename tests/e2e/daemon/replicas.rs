//! Several writers: replicas of the daemon, and a person beside them.

use std::process::Stdio;
use std::time::Duration;

use fitout_sandbox::{Fault, wait_until};
use nix::sys::signal::Signal;
use serde_json::Value;

use super::running::Daemon;
use super::{DAEMON_SET, daemon_set_uid, delete_daemon_set, leader, lease, role, set_team, small, team};
use crate::harness::World;

#[test]
fn a_standby_writes_nothing_and_takes_over_after_a_kill_or_a_stop() {
    let world = World::applied(&small());
    let first = Daemon::start(&world, "");
    let mut second = Daemon::start(&world, "");
    assert_eq!((first.stack()["role"].take(), second.stack()["role"].take()), ("leader".into(), "standby".into()));
    first.assert_repairs(&world);
    assert_eq!(second.metric("fitout_passes_total", "") + second.metric("fitout_leader", ""), 0.0);
    // With a standby's poll of 2 s, this is what bounds a takeover.
    assert_eq!(lease(&world, "fitout-leader-default").unwrap()["leaseDurationSeconds"], 15);

    first.signal(Signal::SIGKILL);
    delete_daemon_set(&world);
    wait_until("the standby repairs", || daemon_set_uid(&world).is_some());
    assert_eq!(second.metric("fitout_leader", ""), 1.0);

    let mut third = Daemon::start(&world, "");
    let holder = leader(&world, "default");
    second.stop();
    assert_ne!(leader(&world, "default"), holder);
    third.assert_repairs(&world);
    third.stop();
    assert_eq!(leader(&world, "default"), None);
}

#[test]
fn a_leader_whose_lease_is_taken_stands_by() {
    let world = World::applied(&small());
    let mut daemon = Daemon::start(&world, "");
    let taken = r#"{"spec": {"holderIdentity": "another", "leaseDurationSeconds": 600}}"#;
    world.kubectl(&["-n", "kube-system", "patch", "lease", "fitout-leader-default", "--type=merge", "-p", taken]);
    daemon.until_logged("standing by: another leads");
    delete_daemon_set(&world);
    daemon.stop();
    assert_eq!((daemon_set_uid(&world), leader(&world, "default")), (None, Some("another".into())));
}

#[test]
fn a_person_applies_beside_the_daemon_and_is_not_undone_by_its_older_file() {
    let world = World::applied(&small());
    let (daemon, role) = (Daemon::start(&world, "--interval 1s"), role(&world));
    daemon.assert_repairs(&world);
    wait_until("the write lock is free", || lease(&world, "fitout-lock-default").is_none());

    let newer = small().replace("Team: one", "Team: two");
    std::fs::write(world.dir().join("newer.yaml"), &newer).unwrap();
    world.run("apply --yes --lock-timeout 0s -f newer.yaml").exits(0);
    daemon.until_logged("superseded");
    daemon.until_polled(2);
    assert_eq!(team(&world, &role), "two");
    assert_eq!(daemon.metric("fitout_held_changes", "safe"), 2.0, "the role and the OIDC provider");

    world.write(&newer);
    wait_until("it writes again", || daemon.stack()["reportOnly"] == Value::Null);
    daemon.assert_repairs(&world);
}

#[test]
fn the_daemon_waits_for_a_person_who_holds_the_write_lock() {
    let world = World::applied(&small());
    let (daemon, role) = (Daemon::start(&world, "--lock-timeout 0s"), role(&world));
    daemon.assert_repairs(&world);
    set_team(&world, &role, "other");
    world.inject(Fault::hold());
    let mut person = world.fitout("apply --yes").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    world.held(Duration::from_secs(60)).unwrap();
    delete_daemon_set(&world);
    daemon.until_logged("waiting for another writer");
    assert_eq!(daemon_set_uid(&world), None);

    world.clear_faults();
    person.wait().unwrap();
    wait_until("the DaemonSet is back", || daemon_set_uid(&world).is_some());
    daemon.until_resource(DAEMON_SET, "synced");
    assert_eq!(daemon.metric("fitout_passes_total", "failed"), 0.0);
}
