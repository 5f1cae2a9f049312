//! A role, an account or an association stays while a pod or a held change needs it.

use fitout_sandbox::wait_until;
use serde_json::{Value, json};

use crate::day_two::support::{DELETES_AT_ONCE, NODES, addresses, deletes, role_name};
use crate::harness::{World, stack};
use crate::node_groups::support::Nodes;

fn has_role(world: &World, name: &str) -> bool {
    world.try_aws("iam", "GetRole", json!({ "RoleName": name })).is_ok()
}

#[test]
fn a_controllers_old_role_stays_until_its_new_pods_have_taken_over() {
    for identity in ["irsa", "podIdentity"] {
        let file = format!("identity: {identity}\n{NODES}\nworkloads: {{ebsCsi: {{role: {{name: old}}}}}}");
        let world = World::applied(&stack(&file));
        // A pod's time is kept to the second, and it has to be older than the change.
        std::thread::sleep(std::time::Duration::from_secs(1));
        world.hold_new_pods(true);
        world.edit("name: old", "name: new");
        world.run("apply --yes --timeout 5s").exits(1).says("it is still used by pod kube-system/ebs-csi-controller-");
        world.run("repair").exits(2);
        assert!(has_role(&world, "old") && world.sent("DetachRolePolicy").is_empty());

        world.hold_new_pods(false);
        world.run("apply --yes").exits(0);
        assert!(!has_role(&world, "old"));
        world.assert_at_rest();
    }
}

#[test]
fn an_apps_identity_outlasts_its_entry_while_a_pod_runs_with_it() {
    for (identity, also) in [("irsa", "OidcProvider/"), ("podIdentity", "PodIdentityAssociation/")] {
        let account = "serviceAccounts: {nodes-system/app: {}}";
        let world = World::new(&stack(&format!("identity: {identity}\n{NODES}\n{account}\n{DELETES_AT_ONCE}")));
        world.kubectl(&["create", "namespace", "nodes-system"]);
        world.run("apply --yes").exits(0);
        let role = role_name(&world, "nodes-system/app");
        let overrides = json!({ "spec": { "serviceAccountName": "app" } });
        world.kubectl(&["-n", "nodes-system", "run", "app", "--image=app", &format!("--overrides={overrides}")]);
        wait_until("the pod runs", || world.ready_pods("run=app") == 1);
        world.edit(account, "");
        world.clear_calls();
        for command in ["apply --yes", "repair"] {
            let run = world.run(&format!("{command} -o json")).says("it is used by pod nodes-system/app");
            let retained = addresses(&run, "retained");
            assert!(
                retained.contains("ServiceAccount/nodes-system/app") && retained.contains("IamRole/nodes-system/app"),
                "{retained:?}"
            );
            assert!(retained.iter().any(|address| address.starts_with(also)), "{retained:?}");
            run.exits(0);
        }
        assert_eq!(deletes(&world), [""; 0]);

        let set_finalizers = |finalizers: Value| {
            let patch = json!({ "metadata": { "finalizers": finalizers } }).to_string();
            world.kubectl(&["-n", "nodes-system", "patch", "pod", "app", "--type=merge", "-p", &patch]);
        };
        set_finalizers(json!(["example.com/slow"]));
        world.kubectl(&["-n", "nodes-system", "delete", "pod", "app", "--wait=false"]);
        world.run("apply --yes --timeout 5s").exits(1).says("it is still used by pod nodes-system/app");
        assert!(has_role(&world, &role));

        set_finalizers(json!([]));
        world.run("apply --yes").exits(0);
        assert!(!has_role(&world, &role));
    }
}

#[test]
fn a_held_update_holds_the_removal_of_the_account_that_it_is_to_replace() {
    let world = World::applied(&stack(&format!("{NODES}\nworkloads: {{efsCsi: {{}}}}\n{DELETES_AT_ONCE}")));
    world.edit("efsCsi: {}", "efsCsi: {node: {serviceAccount: other}}");
    let run =
        world.run("repair -o json").exits(2).says("it goes after DaemonSet/kube-system/efs-csi-node, which is held");
    assert!(addresses(&run, "held").contains("ServiceAccount/kube-system/efs-csi-node-sa"));
    assert_eq!(deletes(&world), [""; 0]);

    world.run("apply --yes").exits(0);
    assert_eq!(deletes(&world), ["serviceaccounts/efs-csi-node-sa"]);
    world.assert_at_rest();
}
