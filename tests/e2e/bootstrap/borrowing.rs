//! What the file names by id or ARN is used, and never changed.

use fitout_sandbox::Cluster;
use serde_json::json;

use super::ONE_ACCOUNT;
use super::live::{self, each, list, text};
use crate::harness::{World, stack};

fn make_provider(world: &World, client: &str) {
    let url = format!("https://{}", live::issuer(world));
    world.aws("iam", "CreateOpenIDConnectProvider", json!({"Url": url, "ClientIDList": [client]}));
}

#[test]
fn borrowed_roles_are_used_without_a_write_to_iam() {
    let world = World::new("");
    let (nodes, ebs) = (live::make_role(&world, "nodes", json!([])), live::make_role(&world, "ebs", json!([])));
    for policy in ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryReadOnly"] {
        let arn = format!("arn:aws:iam::aws:policy/{policy}");
        world.aws("iam", "AttachRolePolicy", json!({"RoleName": "nodes", "PolicyArn": arn}));
    }
    world.write(&stack(&format!(
        "{}\nnodeRole: {{arn: '{nodes}'}}\nworkloads: {{ebsCsi: {{role: {{arn: '{ebs}'}}}}}}",
        super::ONE_GROUP
    )));
    make_provider(&world, "sts.amazonaws.com");
    world.run("apply --yes").exits(0);
    assert_eq!(live::actions(&world), ["CreateLaunchTemplate", "CreateNodegroup"]);
    assert_eq!(live::group(&world, "main")["nodeRole"], nodes);
    assert_eq!(live::role_of_account(&world, "kube-system", "ebs-csi-controller-sa"), ebs);
    world.assert_at_rest();
}

#[test]
fn an_existing_oidc_provider_is_reused_and_outlives_the_stack() {
    let world = World::new(&stack(ONE_ACCOUNT));
    make_provider(&world, "sts.amazonaws.com");
    let before = live::oidc_providers(&world);
    world.run("apply --yes").exits(0);
    assert_eq!(live::actions(&world), ["CreateRole", "AttachRolePolicy"]);
    world.run("destroy --yes").exits(0);
    assert_eq!(live::oidc_providers(&world), before);
}

#[test]
fn a_provider_that_lacks_the_audience_is_reported_with_the_command_that_adds_it() {
    let world = World::new(&stack(ONE_ACCOUNT));
    make_provider(&world, "vault");
    world.run("plan").exits(1).says("add-client-id-to-open-id-connect-provider").says(" --client-id sts.amazonaws.com");
}

#[test]
fn a_borrowed_file_system_keeps_its_settings_and_targets_and_gains_only_the_missing_zones() {
    let world = World::new("");
    let network = world.network(&Cluster::demo());
    let file_system = world.aws("efs", "CreateFileSystem", json!({"CreationToken": "theirs"}));
    let id = text(&file_system["FileSystemId"]);
    world.settle();
    let theirs = world.aws("efs", "CreateMountTarget", json!({"FileSystemId": id, "SubnetId": network.twin_subnet}));
    world.settle();
    world.write(&stack(&format!("tags: {{Team: ops}}\nfileSystems: {{old: {{id: {id}, storageClass: }}}}")));
    world.run("apply --yes").exits(0);

    let (in_efs, rest): (Vec<_>, Vec<_>) = world.writes().into_iter().partition(|call| call.service == "efs");
    assert_eq!(in_efs.iter().map(|call| &call.action).collect::<Vec<_>>(), ["CreateMountTarget"; 2]);
    assert!(rest.iter().all(|call| call.action.contains("SecurityGroup")), "{rest:#?}");
    let targets = live::mount_targets(&world, &file_system);
    assert_eq!(list(&targets).len(), 3);
    assert!(each(&targets, "MountTargetId").contains(&text(&theirs["MountTargetId"])));
    assert_eq!(live::storage_class(&world, "old")["parameters"]["fileSystemId"], id);
    world.assert_at_rest();

    world.edit(id, "fs-0123456789abcdef0");
    world.run("plan").exits(1).says("fs-0123456789abcdef0");
}
