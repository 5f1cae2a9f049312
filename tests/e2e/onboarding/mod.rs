//! Getting in, `doctor`, `import` and leaving another tool.

mod credentials;
mod doctor;
mod import;
mod proxy;
mod terraform;

use serde_json::{Value, json};

use crate::harness::World;

/// A role that another tool made, by its ARN.
fn role(world: &World, name: &str, statements: Value, policies: &[&str]) -> String {
    let trust = json!({ "Version": "2012-10-17", "Statement": statements }).to_string();
    let made = world.aws("iam", "CreateRole", json!({ "RoleName": name, "AssumeRolePolicyDocument": trust }));
    for policy in policies {
        let arn = format!("arn:aws:iam::aws:policy/{policy}");
        world.aws("iam", "AttachRolePolicy", json!({ "RoleName": name, "PolicyArn": arn }));
    }
    made["Role"]["Arn"].as_str().unwrap().into()
}

fn node_role(world: &World, name: &str) -> String {
    let trust =
        json!([{ "Effect": "Allow", "Principal": { "Service": "ec2.amazonaws.com" }, "Action": "sts:AssumeRole" }]);
    let policies = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"];
    role(world, name, trust, &policies)
}

/// A node group that another tool made, with `settings` on top of the usual ones.
fn node_group(world: &World, name: &str, role: &str, settings: Value) {
    let mut request = json!({
        "clusterName": "demo",
        "nodegroupName": name,
        "nodeRole": role,
        "subnets": world.network(&fitout_sandbox::Cluster::demo()).private_subnets,
        "instanceTypes": ["m5.large"],
        "scalingConfig": { "minSize": 1, "desiredSize": 1, "maxSize": 3 },
    });
    request.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    world.aws("eks", "CreateNodegroup", request);
    world.settle();
}
