//! The files in config/deploy.

use std::collections::BTreeSet;

use fitout_sandbox::{Cluster, wait_until};
use serde_json::json;

use super::operations::METRICS;
use super::running::Daemon;
use crate::harness::{STANDARD, World};

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../config/deploy");

fn read(name: &str) -> String {
    std::fs::read_to_string(format!("{DEPLOY}/{name}")).unwrap()
}

#[test]
fn the_manifests_are_accepted_and_their_arguments_are_fitouts() {
    let world = World::new(&super::small());
    for name in ["account.yaml", "rbac.yaml", "deployment.yaml", "cronjob.yaml"] {
        world.kubectl(&["apply", "--validate=strict", "--warnings-as-errors", "-f", &format!("{DEPLOY}/{name}")]);
    }
    // The namespace enforces the restricted standard, which judges pods. The sandbox runs no CronJob controller.
    let mut job = world.kube_get("/apis/batch/v1/namespaces/fitout/cronjobs/fitout-repair").unwrap();
    let mut pod = job["spec"]["jobTemplate"]["spec"]["template"].take();
    (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!("repair"));
    world.kubectl_with_stdin(&["-n", "fitout", "create", "-f", "-"], &pod.to_string());
    let pods = || world.kube_get("/api/v1/namespaces/fitout/pods").unwrap()["items"].as_array().unwrap().clone();
    wait_until("two replicas have joined it", || pods().len() == 3);
    for pod in pods() {
        assert_eq!(pod["metadata"]["labels"]["app.kubernetes.io/name"], "fitout");
        let args = pod["spec"]["containers"][0]["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        // Only arguments that parse get as far as the file.
        let args = args.collect::<Vec<_>>().join(" ").replace("/etc/fitout/stacks", "absent.yaml");
        world.run(&args).exits(1).says("absent.yaml:1:1: cannot read the file");
    }
}

#[test]
fn the_shipped_rbac_is_enough_for_a_writer_and_for_a_reader() {
    let (world, demo) = (World::new(STANDARD), Cluster::demo());
    world.apply(&read("rbac.yaml"));
    let member = |group: &str| {
        let arn = world.add_admin_role(&demo, group);
        let entry = json!({"clusterName": "demo", "principalArn": arn});
        world.aws("eks", "DeleteAccessEntry", entry);
        let entry =
            json!({"clusterName": "demo", "principalArn": arn, "kubernetesGroups": [format!("fitout:{group}")]});
        world.aws("eks", "CreateAccessEntry", entry);
        format!("--role-arn {arn}")
    };
    let (writer, reader) = (member("writers"), member("readers"));
    world.run(&format!("apply --yes {writer}")).exits(0);
    let mut daemon = Daemon::start(&world, &writer);
    daemon.assert_repairs(&world);
    world.run(&format!("pause {writer}")).exits(0);
    wait_until("the record is watched", || daemon.metric("fitout_paused", "") == 1.0);
    daemon.stop();
    let refused: Vec<_> = world.kube_calls().into_iter().filter(|it| it.status == 403).collect();
    assert!(refused.is_empty(), "{refused:#?}");

    world.run(&format!("plan --detailed-exitcode {reader}")).exits(0);
    world.run(&format!("resume {reader}")).exits(1);
    world.run(&format!("destroy --yes {writer}")).exits(0);
}

#[test]
fn the_rules_the_dashboard_and_the_manual_use_only_metrics_that_exist() {
    let known: BTreeSet<_> = METRICS.lines().map(|line| line.split('{').next().unwrap()).collect();
    for name in ["alerts.yaml", "dashboard.json", "../../docs/daemon.md"] {
        let text = read(name);
        let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || c == '_'));
        let used: BTreeSet<_> = words.filter(|word| word.starts_with("fitout_")).collect();
        assert!(used.len() > 5, "{name} uses only {used:?}");
        for metric in used {
            assert!(known.contains(metric) || known.contains(&*format!("{metric}_sum")), "{name} uses {metric}");
        }
    }
}
