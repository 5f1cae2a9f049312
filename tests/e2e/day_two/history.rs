//! Who changed what: the history, the editor of a repair, notifications, and pausing without the file.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use fitout_sandbox::{Fault, Identity, shipped_rbac};
use serde_json::{Value, json};

use super::support::*;
use crate::daemon::running::Daemon;
use crate::harness::{FITOUT, Run, World};

const KEYS: &str = "serviceAccounts: {default/a: {}}\nworkloads: {ebsCsi: {}}";
const CONTROLLER: &str = "Deployment/kube-system/ebs-csi-controller";

/// A webhook's URL, and the bodies that are posted there.
fn webhook() -> (String, Receiver<Value>) {
    let (listener, (sender, bodies)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}/hunter2", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> = stream.by_ref().lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")).unwrap();
            let mut body = vec![0; length.parse().unwrap()];
            stream.read_exact(&mut body).unwrap();
            sender.send(serde_json::from_slice(&body).unwrap()).unwrap();
            stream.get_mut().write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n").unwrap();
        }
    });
    (url, bodies)
}

fn repair_telling(world: &World, url: &str) -> Run {
    let run = Run::from(world.fitout("repair --log-level trace").env("FITOUT_NOTIFY_URL", url).output().unwrap());
    assert!(!run.stdout.contains("hunter2") && !run.stderr.contains("hunter2"), "{}", run.stderr);
    run
}

/// In a folder without a stack file.
fn by_name(world: &World, identity: Identity, args: &str) -> Run {
    let (empty, mut command) = (tempfile::tempdir().unwrap(), world.command_as(identity, FITOUT));
    command.args(args.split(' ')).args(["--cluster", "demo"]).env("AWS_REGION", "us-east-1").current_dir(&empty);
    command.output().unwrap().into()
}

fn history(world: &World) -> Vec<Value> {
    items(&by_name(world, Identity::ReadOnly, "history -o json").exits(0).json()["history"]).into()
}

#[test]
fn repairs_are_recorded_and_announced_and_a_cluster_is_paused_by_its_name() {
    let (world, (url, bodies)) = (applied(KEYS), webhook());
    let posted = || Vec::from_iter(bodies.try_iter().map(|body| body["notices"][0]["event"].clone()));
    repair_telling(&world, "hooks.example/hunter2").exits(1).says("FITOUT_NOTIFY_URL");
    repair_telling(&world, &url).exits(0);
    world.assert_no_writes();

    let edit = json!({"spec": {"template": {"spec": {"priorityClassName": "s3cret"}}}});
    kubectl(&world, &format!("patch deployment/ebs-csi-controller -p {edit} --field-manager=<!here>"));
    repair_telling(&world, &url).exits(0).says("edited by <!here>");
    let (body, last) = (bodies.try_recv().unwrap(), history(&world).remove(0));
    assert!(text(&body["text"]).contains(CONTROLLER) && text(&body["text"]).ends_with("by &lt;!here&gt;"), "{body}");
    assert_eq!(body["notices"][0]["editedBy"], "<!here>");
    let shown = ["command", "address", "editedBy", "result"].map(|key| text(&last[key]));
    assert_eq!(shown, ["repair", CONTROLLER, "<!here>", "done"]);
    assert!(text(&last["identity"]).starts_with("arn:aws:") && !format!("{last} {body}").contains("s3cret"), "{last}");

    world.set_writer_rbac(&shipped_rbac());
    by_name(&world, Identity::Writer, "pause --stack other").exits(1).says("It has: default");
    by_name(&world, Identity::Writer, "pause ServiceAccount/default/b").exits(1).says("cannot be found");
    by_name(&world, Identity::Writer, "pause ServiceAccount/default/a").exits(0).says(" as arn:aws:");
    world.kubectl(&["-n", "default", "delete", "serviceaccount", "a"]);
    // A hold that reached nobody is announced by the next run, and by no later one.
    let dead = format!("http://{}/hunter2", TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    repair_telling(&world, &dead).exits(2).says("cannot post");
    repair_telling(&world, &url).exits(2);
    world.clear_calls();
    repair_telling(&world, &url).exits(2);
    world.assert_no_writes();
    assert_eq!(posted(), ["held"]);
    by_name(&world, Identity::Writer, "resume ServiceAccount/default/a").exits(0).says("Nothing is paused");

    patch(&world, "configmap/fitout-history-default", json!({"data": {"entries": "{", "told": "{"}}));
    world.run("history").exits(0).says("damaged");
    let role = role_name(&world, "default/a");
    world.aws(
        "iam",
        "UpdateAssumeRolePolicy",
        json!({"RoleName": role, "PolicyDocument": trusting(json!({"AWS": "*"}))}),
    );
    world.inject(Fault::deny().service("iam").writes());
    repair_telling(&world, &url).exits(1);
    repair_telling(&world, &url).exits(1);
    assert_eq!(posted(), ["failed"]);
    assert_eq!(history(&world).iter().filter(|entry| entry["result"] == "failed").count(), 1);
    world.clear_faults();

    world.run("destroy --yes").exits(0);
    assert_eq!(history(&world)[0]["command"], "destroy");
    world.run("history").exits(0).says("destroy by arn:aws:").says(&format!("delete {CONTROLLER}"));
}

#[test]
fn the_daemon_announces_and_records_each_repair_and_hold_once() {
    let (world, (url, bodies)) = (applied(KEYS), webhook());
    let mut command = Daemon::command(&world, "--interval 1s");
    command.env("FITOUT_NOTIFY_URL", url);
    let mut daemon = Daemon::spawn(command);
    daemon.until_ready();
    kubectl(&world, "scale deployment/ebs-csi-controller --replicas 3");
    let mut notices = items(&bodies.recv_timeout(Duration::from_secs(60)).unwrap()["notices"]).to_vec();
    assert_eq!((text(&notices[0]["address"]), text(&notices[0]["editedBy"])), (CONTROLLER.into(), "kubectl".into()));

    world.edit("default/a: {}", "");
    daemon.until_logged("held: delete ServiceAccount/default/a");
    daemon.until_polled(2);
    assert_eq!(
        (daemon.metric("fitout_drift_total", "Deployment"), daemon.metric("fitout_repairs_total", "")),
        (1.0, 1.0)
    );
    // What still waits goes out as it stops.
    daemon.stop();
    notices.extend(bodies.try_iter().flat_map(|body| items(&body["notices"]).to_vec()));
    let told = |address| {
        Vec::from_iter(
            notices.iter().filter(|it| it["address"] == address).map(|it| (text(&it["event"]), it["count"].clone())),
        )
    };
    assert_eq!(
        [told(CONTROLLER), told("ServiceAccount/default/a")],
        ["repaired", "held"].map(|it| [(it.into(), json!(1))])
    );
    assert!(!daemon.log().contains("hunter2"));
    let last = history(&world).remove(0);
    assert_eq!(["command", "address", "editedBy"].map(|key| text(&last[key])), ["run", CONTROLLER, "kubectl"]);
}
