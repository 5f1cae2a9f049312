//! What a daemon meets in a long life.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fitout_sandbox::{Cluster, wait_until};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::running::Daemon;
use super::{DAEMON_SET, daemon_set_uid, delete_daemon_set, role, set_team, small, team};
use crate::harness::{World, stack};

#[test]
fn a_token_past_fifteen_minutes_and_expired_credentials_are_survived() {
    let world = World::applied(&small());
    let (daemon, role) = (Daemon::start(&world, "--interval 2s"), role(&world));
    world.age_tokens(Duration::from_secs(16 * 60));
    daemon.assert_repairs(&world);
    assert!(world.kube_calls().iter().any(|it| it.status == 401), "the old token was never turned down");
    assert!(!daemon.log().contains("ERROR"));

    world.expire_credentials(true);
    wait_until("it says why", || daemon.stack()["error"].as_str().is_some_and(|it| it.contains("expired")));
    set_team(&world, &role, "other");
    assert_eq!(daemon.request("GET", "/readyz").0, 200);
    world.expire_credentials(false);
    wait_until("the tag is back", || team(&world, &role) == "one");
    wait_until("the error is gone", || daemon.stack()["error"].is_null());
}

#[test]
fn an_apiserver_restart_and_a_rotated_ca_are_survived_without_a_poll() {
    let world = World::applied(&small());
    let daemon = Daemon::start(&world, "");
    for outage in [fitout_sandbox::Sandbox::restart_apiserver, fitout_sandbox::Sandbox::rotate_ca] {
        outage(&world);
        delete_daemon_set(&world);
        wait_until("the DaemonSet is back", || daemon_set_uid(&world).is_some());
        daemon.assert_repairs(&world);
    }
}

#[test]
fn a_recreated_cluster_is_only_reported_on_until_a_person_applies() {
    // With nothing in AWS, only the daemon's memory tells.
    let world = World::applied(&stack("workloads: {nodeTerminationHandler: {}}"));
    let daemon = Daemon::start(&world, "--interval 1s");
    // A real cluster goes all at once, and the sandbox's one object at a time.
    daemon.signal(Signal::SIGSTOP);
    world.recreate_cluster(&Cluster::demo());
    daemon.signal(Signal::SIGCONT);
    daemon.until_logged("the cluster was recreated");
    daemon.until_polled(2);
    assert_eq!(daemon_set_uid(&world), None);
    world.run("apply --yes").exits(0);
    wait_until("it writes again", || daemon.stack()["reportOnly"].is_null());
    daemon.assert_repairs(&world);
}

/// The sandbox's apiserver over plain HTTP.
struct Proxy(Child);

impl Drop for Proxy {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Passes requests on, except the first watch of DaemonSets, whose connection it hands over unanswered.
fn relay(listener: TcpListener, server: String, watch: Sender<TcpStream>) {
    let watch = Arc::new(Mutex::new(Some(watch)));
    for mut client in listener.incoming().flatten() {
        let (Ok(mut server), watch) = (TcpStream::connect(&server), watch.clone()) else { return };
        let (mut replies, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut replies, &mut back));
        std::thread::spawn(move || {
            let mut buffer = [0; 65536];
            while let Ok(length @ 1..) = client.read(&mut buffer) {
                let request = String::from_utf8_lossy(&buffer[..length]);
                let is_watch = request.contains("/daemonsets?") && request.contains("watch=");
                if let Some(watch) = watch.lock().unwrap().take_if(|_| is_watch) {
                    return watch.send(client).unwrap();
                }
                let _ = server.write_all(&buffer[..length]);
            }
            let _ = server.shutdown(Shutdown::Both);
        });
    }
}

#[test]
fn drift_that_a_stale_watch_missed_is_found_by_listing_again() {
    let world = World::applied(&small());
    let mut proxy = Proxy(world.kubectl_command().args(["proxy", "--port=0"]).stdout(Stdio::piped()).spawn().unwrap());
    let banner = BufReader::new(proxy.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    let (listener, (sender, watches)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let kubeconfig = json!({
        "current-context": "relay",
        "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
        "clusters": [{"name": "relay", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
    });
    std::fs::write(world.dir().join("kubeconfig"), kubeconfig.to_string()).unwrap();
    std::thread::spawn(move || relay(listener, banner.rsplit(' ').next().unwrap().into(), sender));

    let daemon = Daemon::start(&world, "--kubeconfig kubeconfig");
    let mut watch = watches.recv_timeout(Duration::from_secs(60)).unwrap();
    // Once this repair is done, so is the pass that the first listings cause.
    world.kubectl(&["delete", "serviceaccount", "app", "--wait=false"]);
    daemon.until_logged("create ServiceAccount/default/app");
    delete_daemon_set(&world);
    assert_eq!(daemon.resource(DAEMON_SET)["status"], "synced");
    let status = json!({"kind": "Status", "status": "Failure", "reason": "Expired", "message": "too old", "code": 410});
    let event: Value = json!({"type": "ERROR", "object": status});
    writeln!(watch, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n{event}").unwrap();
    daemon.until_logged(&format!("create {DAEMON_SET}"));
    daemon.assert_repairs(&world);
    assert_eq!(daemon.passes("aws"), 1.0);
}
