//! What does not work, although nothing differs from the file.

use fitout_sandbox::wait_until;
use serde_json::{Value, json};

use super::DAEMON_SET;
use super::running::Daemon;
use crate::day_two::support::output;
use crate::harness::World;
use crate::node_groups::support::main_group;

fn unhealthy(daemon: &Daemon) -> Vec<Value> {
    daemon.stack()["unhealthy"].as_array().unwrap().iter().map(|it| it["address"].clone()).collect()
}

#[test]
fn a_degraded_group_and_a_crashing_workload_show_in_a_dry_run_too_until_they_recover() {
    let world = World::applied(&format!("{}workloads: {{nodeTerminationHandler: {{}}}}", main_group("")));
    let group = output(&world, "NodeGroup/main", "name");
    let daemons = ["", "--dry-run"].map(|flag| Daemon::start(&world, &format!("--interval 1s {flag}")));
    for daemon in &daemons {
        wait_until("it is healthy", || daemon.stack()["healthy"] == true);
    }
    world.degrade(&group, Some("AsgInstanceLaunchFailures"));
    world.stall_pods("termination-handler", Some("CrashLoopBackOff"));
    world.kubectl(&[
        "-n",
        "kube-system",
        "delete",
        "pods",
        "-l",
        "app.kubernetes.io/name=aws-node-termination-handler",
    ]);
    for daemon in &daemons {
        wait_until("both are unhealthy", || unhealthy(daemon) == [json!("NodeGroup/main"), json!(DAEMON_SET)]);
        assert_eq!(
            (daemon.stack()["healthy"].take(), daemon.metric("fitout_unhealthy_resources", "")),
            (json!(false), 2.0)
        );
        daemon.until_logged("unhealthy: ");
        assert!(daemon.stack()["unhealthy"].to_string().contains("AsgInstanceLaunchFailures"));
    }
    world.degrade(&group, None);
    world.stall_pods("termination-handler", None);
    for daemon in &daemons {
        wait_until("it is healthy again", || daemon.stack()["healthy"] == true);
    }
}
