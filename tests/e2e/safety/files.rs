//! One file is current, and writers with any other only report.

use fitout_sandbox::wait_until;
use serde_json::json;

use crate::daemon::running::Daemon;
use crate::day_two::support::edit_record;
use crate::harness::{World, stack};
use crate::node_groups::support::{ALLOW_ALL, Nodes, main_group};

const GROUP: &str = "NodeGroup/main";

fn on(instance_type: &str) -> String {
    format!("{}{ALLOW_ALL}", main_group("").replace("m6i.large", instance_type))
}

fn labelled(value: &str) -> String {
    stack(&format!("serviceAccounts: {{default/app: {{labels: {{file: {value}}}}}}}"))
}

fn label(world: &World) -> serde_json::Value {
    world.kube_get("/api/v1/namespaces/default/serviceaccounts/app").unwrap()["metadata"]["labels"]["file"].take()
}

#[test]
fn a_timer_with_the_old_file_only_reports_once_the_daemon_has_a_new_one() {
    let world = World::applied(&on("m6i.large"));
    std::fs::write(world.dir().join("old.yaml"), on("m6i.large")).unwrap();
    world.change_instance_type();
    let daemon = Daemon::start(&world, "--interval 1s");
    wait_until("the old group is deleted", || !world.sent("DeleteNodegroup").is_empty());
    daemon.until_resource(GROUP, "synced");
    world.run("repair -f old.yaml").exits(2).says("superseded: `fitout run` as arn:aws:iam::123456789012:user/");
    daemon.until_polled(2);
    assert_eq!((world.sent("CreateNodegroup").len(), daemon.metric("fitout_report_only", "")), (1, 0.0));
}

#[test]
fn a_leader_follows_a_revert_once_and_shows_when_it_only_reports() {
    let world = World::applied(&labelled("a"));
    let daemon = Daemon::start(&world, "");
    let apply_b = || {
        std::fs::write(world.dir().join("b.yaml"), labelled("b")).unwrap();
        world.run("apply --yes -f b.yaml").exits(0);
        wait_until("it only reports", || daemon.metric("fitout_report_only", "") == 1.0);
    };
    apply_b();
    world.write(&labelled("b"));
    wait_until("it repairs again", || daemon.metric("fitout_report_only", "") == 0.0);
    world.write(&labelled("a"));
    wait_until("it has gone back", || label(&world) == "a");

    apply_b();
    daemon.signal(nix::sys::signal::Signal::SIGHUP);
    daemon.until_logged("reloading");
    daemon.until_resource("ServiceAccount/default/app", "held");
    assert_eq!(label(&world), "b");
}

#[test]
fn a_lone_timer_follows_a_revert_but_not_past_a_persons_apply() {
    let world = World::applied(&labelled("a"));
    for value in ["b", "a", "b"] {
        world.write(&labelled(value));
        world.run("repair").exits(0);
        assert_eq!(label(&world), value);
    }
    world.run("apply --yes").exits(0);
    world.write(&labelled("a"));
    world.run("repair").exits(2).says("a person has since applied another");
}

#[test]
fn a_group_that_timers_move_back_and_forth_is_held_for_a_person() {
    let world = World::new(&on("m6i.large"));
    // Making the group is no move.
    for instance_type in ["m6i.large", "m7i.large", "m6i.large"] {
        world.write(&on(instance_type));
        world.run("repair").exits(0);
    }
    world.change_instance_type();
    world.assert_repair_idles(2, "moved this group back and forth");
    world.run("apply --yes").exits(0);
    world.write(&on("m6i.large").replace("max: 4", "max: 5"));
    world.run("repair").exits(0);
    assert_eq!(world.group("main")["instanceTypes"], json!(["m6i.large"]));
}

#[test]
fn of_two_files_that_the_first_release_left_in_use_the_earlier_moves_no_nodes() {
    let world = World::applied(&on("m6i.large"));
    let mut first = json!(null);
    edit_record(&world, |state| first = state["current"][0].clone());
    world.change_instance_type();
    world.run("repair").exits(0);
    edit_record(&world, |state| {
        (state["current"], state["superseded"]) = (json!([first, state["current"][0]]), json!([]))
    });

    world.write(&on("m6i.large"));
    world.assert_repair_idles(2, "a later file has been used");
    world.change_instance_type();
    world.run("repair").exits(0);
    world.write(&on("m6i.large"));
    world.run("plan").says("superseded");
}
