//! What the node group scenarios share.

use std::collections::BTreeSet;
use std::process::{Child, Stdio};

use fitout_sandbox::{Cluster, wait_until};
use serde_json::{Value, json};

use crate::harness::{Run, World, stack};

/// The label of the app that [`Nodes::deploy_web`] runs.
pub const WEB: &str = "app=web";
pub const ALLOW_ALL: &str = "unattended: {allow: [nodeRoll, nodeReplace, delete], pruneAfter: 0s}";

/// A stack with the group `main` of two nodes. `settings` go inside the group's braces.
pub fn main_group(settings: &str) -> String {
    stack(&format!("nodeGroups:\n  main: {{instanceTypes: [m6i.large], scaling: {{min: 2, max: 4}}, {settings}}}"))
}

/// The group `main` under an app of three replicas that needs two.
pub fn serving(settings: &str, stack_keys: &str) -> World {
    let world = World::applied(&format!("{}{stack_keys}\n", main_group(settings)));
    world.deploy_web(2);
    world
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text")).into()
}

pub fn name(group: &Value) -> String {
    text(&group["nodegroupName"])
}

pub fn deployment(name: &str, replicas: usize, mut pod: Value) -> String {
    let labels = json!({ "app": name, "app.kubernetes.io/name": name });
    pod["containers"] = json!([{ "name": "app", "image": "nginx" }]);
    let template = json!({ "metadata": { "labels": labels }, "spec": pod });
    let spec = json!({ "replicas": replicas, "selector": { "matchLabels": labels }, "template": template });
    json!({ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": name }, "spec": spec }).to_string()
}

pub fn finish(child: Child) -> Run {
    child.wait_with_output().unwrap().into()
}

pub trait Nodes {
    fn world(&self) -> &World;

    fn eks(&self, action: &str, group: &str, mut params: Value) -> Value {
        params["clusterName"] = "demo".into();
        params["nodegroupName"] = group.into();
        self.world().aws("eks", action, params)
    }

    fn group_names(&self) -> Vec<String> {
        let listed = self.world().aws("eks", "ListNodegroups", json!({ "clusterName": "demo" }));
        listed["nodegroups"].as_array().unwrap().iter().map(text).collect()
    }

    fn described(&self, group: &str) -> Value {
        self.eks("DescribeNodegroup", group, json!({}))["nodegroup"].take()
    }

    /// The only generation of an entry.
    #[track_caller]
    fn group(&self, entry: &str) -> Value {
        let groups = self.group_names().into_iter().map(|name| self.described(&name));
        let mut groups: Vec<_> = groups.filter(|group| group["tags"]["fitout:name"] == entry).collect();
        assert_eq!(groups.len(), 1, "{groups:#?}");
        groups.remove(0)
    }

    /// The data of the template version that a group runs.
    fn template(&self, group: &Value) -> Value {
        let running = &group["launchTemplate"];
        let params = json!({ "LaunchTemplateId": running["id"], "Versions": [running["version"]] });
        let mut found = self.world().aws("ec2", "DescribeLaunchTemplateVersions", params);
        found["LaunchTemplateVersions"][0]["LaunchTemplateData"].take()
    }

    fn count_templates(&self) -> usize {
        self.world().aws("ec2", "DescribeLaunchTemplates", json!({}))["LaunchTemplates"].as_array().unwrap().len()
    }

    fn make_template(&self, name: &str, data: Value) -> String {
        let params = json!({ "LaunchTemplateName": name, "LaunchTemplateData": data });
        text(&self.world().aws("ec2", "CreateLaunchTemplate", params)["LaunchTemplate"]["LaunchTemplateId"])
    }

    /// A node role as another tool would make it. Returns its ARN.
    fn make_role(&self, name: &str) -> String {
        let principal = json!({ "Service": "ec2.amazonaws.com" });
        let statement = json!({ "Effect": "Allow", "Principal": principal, "Action": "sts:AssumeRole" });
        let trust = json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string();
        let role = json!({ "RoleName": name, "AssumeRolePolicyDocument": trust });
        text(&self.world().aws("iam", "CreateRole", role)["Role"]["Arn"])
    }

    /// A group of two nodes as another tool would make it, with a role of the same name.
    fn make_group(&self, name: &str, mut params: Value) {
        params["nodeRole"] = self.make_role(name).into();
        params["subnets"] = json!(self.world().network(&Cluster::demo()).private_subnets);
        params["instanceTypes"] = json!(["m6i.large"]);
        params["scalingConfig"] = json!({ "minSize": 2, "maxSize": 4, "desiredSize": 2 });
        self.eks("CreateNodegroup", name, params);
        self.world().settle();
    }

    /// The parameters of each such write since the logs were cleared.
    fn sent(&self, action: &str) -> Vec<Value> {
        self.world().writes().into_iter().filter(|call| call.action == action).map(|call| call.params).collect()
    }

    fn actions(&self) -> Vec<String> {
        self.world().writes().into_iter().map(|call| call.action).collect()
    }

    /// The names of the pods that were evicted, in order.
    fn evicted(&self) -> Vec<String> {
        let calls = self.world().kube_writes().into_iter();
        calls.filter(|call| call.resource == "pods/eviction" && call.status < 300).map(|call| call.name).collect()
    }

    fn items(&self, path: &str) -> Vec<Value> {
        self.world().kube_get(path).unwrap()["items"].as_array().unwrap().clone()
    }

    fn node_names(&self, selector: &str) -> BTreeSet<String> {
        self.items(&format!("/api/v1/nodes?{selector}")).iter().map(|node| text(&node["metadata"]["name"])).collect()
    }

    fn nodes_of(&self, group: &str) -> BTreeSet<String> {
        self.node_names(&format!("labelSelector=eks.amazonaws.com/nodegroup%3D{group}"))
    }

    fn cordoned(&self) -> BTreeSet<String> {
        self.node_names("fieldSelector=spec.unschedulable%3Dtrue")
    }

    /// The nodes that the pods of the default namespace are on.
    fn hosts(&self) -> BTreeSet<String> {
        let pods = self.items("/api/v1/namespaces/default/pods");
        pods.iter().filter_map(|pod| pod["spec"]["nodeName"].as_str().map(Into::into)).collect()
    }

    fn deploy(&self, name: &str, replicas: usize, pod: Value) {
        let (world, label) = (self.world(), format!("app={name}"));
        world.apply(&deployment(name, replicas, pod));
        wait_until("the app is Ready", || world.ready_pods(&label) == replicas);
        world.track_ready(&label);
    }

    /// A budget for the three replicas of `web`, once its status is up to date.
    fn protect_web(&self, min_available: usize) {
        let spec = json!({ "minAvailable": min_available, "selector": { "matchLabels": { "app": "web" } } });
        let metadata = json!({ "name": "web" });
        let budget =
            json!({ "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec });
        self.world().apply(&budget.to_string());
        wait_until("the budget has counted", || {
            let status = &self.items("/apis/policy/v1/namespaces/default/poddisruptionbudgets")[0]["status"];
            status["currentHealthy"] == 3 && status["desiredHealthy"] == min_available
        });
    }

    fn deploy_web(&self, min_available: usize) {
        self.deploy("web", 3, json!({}));
        self.protect_web(min_available);
    }

    #[track_caller]
    fn assert_web_held(&self) {
        assert!(self.world().fewest_ready(WEB) >= 2, "the app fell below its budget");
        wait_until("the app is whole", || self.world().ready_pods(WEB) == 3);
    }

    fn change_instance_type(&self) {
        self.world().edit("m6i.large", "m7i.large");
    }

    fn start(&self, args: &str) -> Child {
        self.world().fitout(args).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    /// Starts a run whose drain stays at its first eviction while new pods are held.
    fn start_stalled_drain(&self, args: &str) -> Child {
        self.world().hold_new_pods(true);
        self.world().clear_calls();
        let child = self.start(args);
        wait_until("a pod is evicted", || !self.evicted().is_empty());
        child
    }

    /// Kills a run after its first eviction, and lets that pod start.
    fn kill_in_mid_drain(&self) {
        let mut child = self.start_stalled_drain("apply --yes --no-lock");
        child.kill().unwrap();
        child.wait().unwrap();
        self.world().hold_new_pods(false);
        assert!(!self.cordoned().is_empty());
    }

    /// A timer's next runs end with `code`, write nothing to AWS and leave nodes and pods alone.
    #[track_caller]
    fn assert_repair_idles(&self, code: i32, says: &str) {
        let world = self.world();
        world.clear_calls();
        for _ in 0..2 {
            world.run("repair").exits(code).says(says);
        }
        assert_eq!(self.actions(), [""; 0]);
        let disturbs = |call: &fitout_sandbox::KubeCall| call.resource == "nodes" || call.resource == "pods/eviction";
        assert!(!world.kube_writes().iter().any(disturbs));
    }

    /// The plan is empty, and a timer's next run writes nothing anywhere.
    #[track_caller]
    fn assert_repaired(&self) {
        let world = self.world();
        world.clear_calls();
        world.run("plan --detailed-exitcode").exits(0);
        world.run("repair").exits(0);
        world.assert_no_writes();
    }

    fn planned(&self) -> Vec<String> {
        self.world().run("plan --output json").exits(0).listed("changes")
    }
}

impl Nodes for World {
    fn world(&self) -> &World {
        self
    }
}
