//! What an operator sees of the daemon, and how it is started and stopped.

use std::collections::BTreeSet;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;

use fitout_sandbox::{Fault, Identity, wait_until};
use jiff::Timestamp;
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::running::Daemon;
use super::{DAEMON_SET, daemon_set_uid, delete_daemon_set, leader, lease, role, set_team, small, team};
use crate::harness::World;

pub const METRICS: &str = include_str!("metrics.txt");

/// `name{label,label}` for each sample.
fn series(text: &str) -> BTreeSet<String> {
    let one = |line: &str| {
        let sample = line.rsplit_once(' ').unwrap().0;
        let Some((name, labels)) = sample.split_once('{') else { return sample.to_owned() };
        let keys: BTreeSet<_> = labels.split(',').map(|label| label.split_once('=').unwrap().0).collect();
        format!("{name}{{{}}}", Vec::from_iter(keys).join(","))
    };
    text.lines().filter(|line| !line.starts_with('#')).map(one).collect()
}

/// Without what differs from run to run.
fn timeless(value: &Value) -> Value {
    match value {
        Value::String(text) if text.parse::<Timestamp>().is_ok() => "TIME".into(),
        Value::Array(items) => items.iter().map(timeless).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), timeless(value))).collect(),
        other => other.clone(),
    }
}

#[test]
fn the_routes_the_metrics_and_the_json_logs_keep_their_shape() {
    let world = World::applied(&small());
    let role = role(&world);
    set_team(&world, &role, "other");
    world.edit("workloads: {nodeTerminationHandler: {}}", "");
    let daemon = Daemon::start(&world, "--log-format json");
    daemon.until_logged("held: delete DaemonSet");
    wait_until("the pass has ended", || daemon.stack()["lastSuccess"].is_string());

    assert_eq!(series(&daemon.request("GET", "/metrics").1), METRICS.lines().map(String::from).collect());
    let mut status = timeless(&daemon.status());
    for list in ["resources", "held"] {
        status["stacks"][0][list].as_array_mut().unwrap().retain(|it| it["address"] == DAEMON_SET);
    }
    assert_eq!(status, serde_json::from_str::<Value>(include_str!("status.json")).unwrap(), "{status:#}");
    for line in daemon.log().lines() {
        let line: Value = serde_json::from_str(line).unwrap();
        assert!(["timestamp", "level", "message"].iter().all(|key| line[key].is_string()), "{line}");
    }
    assert_eq!(daemon.request("GET", "/healthz"), (200, "ok\n".into()));
    for path in ["/healthz", "/readyz", "/status", "/metrics"] {
        assert_eq!(daemon.request("POST", path).0, 405);
    }
    world.run("run --help").exits(0).says("127.0.0.1:9464");
}

#[test]
fn a_dry_run_reports_with_read_only_rights_and_writes_nothing_at_all() {
    let world = World::applied(&small());
    let role = role(&world);
    let mut command = Daemon::command(&world, "--dry-run --interval 1s");
    command.envs(world.env_as(Identity::ReadOnly));
    let mut daemon = Daemon::spawn(command);
    daemon.until_ready();
    set_team(&world, &role, "other");
    delete_daemon_set(&world);
    daemon.until_logged("(tags.Team)");
    daemon.until_resource(DAEMON_SET, "drifted");
    daemon.until_polled(2);
    assert_eq!(daemon.log().matches("would repair").count(), 2);
    assert_eq!(daemon.stack()["drift"].as_array().unwrap().len(), 2);
    assert_eq!((daemon.metric("fitout_drift_total", ""), daemon.metric("fitout_repairs_total", "")), (2.0, 0.0));
    assert_eq!((daemon.metric("fitout_drifted_resources", ""), daemon.metric("fitout_observer", "")), (2.0, 1.0));
    daemon.stop();
    world.assert_no_writes();
}

#[test]
fn allowed_work_waits_for_its_window_in_its_time_zone() {
    let world = World::applied(&small());
    // 14 hours ahead of UTC, so a window that ignored the zone would be closed in both cases.
    let now = Timestamp::now().in_tz("Pacific/Kiritimati").unwrap();
    let unattended = |hours_ahead: i64| {
        let at = |hours: i64| now.checked_add(jiff::Span::new().hours(hours_ahead + hours)).unwrap();
        let (day, opens, closes) = (at(-1).strftime("%a"), at(-1).strftime("%H:%M"), at(1).strftime("%H:%M"));
        let day = day.to_string().to_lowercase();
        let window = format!("{{days: [{day}], hours: '{opens}-{closes}', timeZone: Pacific/Kiritimati}}");
        let rest = format!("unattended: {{allow: [upgrade], window: {window}}}");
        small().replace("Handler: {}", "Handler: {version: v1.99.0}") + &rest
    };
    world.write(&unattended(48));
    let daemon = Daemon::start(&world, "");
    daemon.until_resource(DAEMON_SET, "held");
    assert_eq!(daemon.resource(DAEMON_SET)["reason"], "it is outside `unattended.window`");
    assert_eq!(daemon.metric("fitout_held_changes", "disruptive"), 1.0);

    world.write(&unattended(0));
    daemon.until_resource(DAEMON_SET, "synced");
    assert!(world.kube_get(super::DAEMON_SET_PATH).unwrap().to_string().contains(":v1.99.0"));
    assert_eq!(daemon.stack()["held"], json!([]));
}

#[test]
fn sigterm_finishes_the_write_in_hand_and_releases_both_leases() {
    let world = World::applied(&small());
    let (mut daemon, role) = (Daemon::start(&world, ""), role(&world));
    set_team(&world, &role, "other");
    // The first try stays in hand until the faults are cleared, and only its retry does the work.
    world.inject(Fault::hang().on("iam", "TagRole"));
    daemon.signal(Signal::SIGHUP);
    wait_until("the write is in hand", || !world.writes().is_empty());
    assert!(lease(&world, "fitout-lock-default").is_some());
    daemon.signal(Signal::SIGTERM);
    wait_until("it is no longer ready", || daemon.request("GET", "/readyz").0 == 503);
    world.clear_faults();
    assert_eq!(daemon.ended(), Some(0));
    assert_eq!(team(&world, &role), "one");
    assert_eq!((leader(&world, "default"), lease(&world, "fitout-lock-default")), (None, None));
    assert!(daemon_set_uid(&world).is_some());
}

#[test]
fn systemd_hears_of_readiness_the_watchdog_a_reload_and_the_stop() {
    let world = World::new(&small());
    let path = world.dir().join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    let next = || {
        let mut message = [0; 256];
        let length = socket.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    };
    let next_news = || std::iter::repeat_with(next).find(|it| it != "WATCHDOG=1\n").unwrap();
    // systemd names the process that the watchdog is for, and only a shell knows that before the start.
    let mut command = world.command("sh");
    command.args(["-c", "WATCHDOG_PID=$$ exec \"$0\" run --dry-run --listen 127.0.0.1:0", crate::harness::FITOUT]);
    command.current_dir(world.dir()).env("NOTIFY_SOCKET", &path).env("WATCHDOG_USEC", "900000");
    let mut daemon = Daemon::spawn(command);
    assert_eq!([next(), next(), next()], ["READY=1\n", "WATCHDOG=1\n", "WATCHDOG=1\n"]);
    daemon.signal(Signal::SIGHUP);
    assert!(next_news().starts_with("RELOADING=1\nMONOTONIC_USEC="));
    assert_eq!(next_news(), "READY=1\n");
    daemon.signal(Signal::SIGTERM);
    assert_eq!(next_news(), "STOPPING=1\n");
    assert_eq!(daemon.ended(), Some(0));
}
