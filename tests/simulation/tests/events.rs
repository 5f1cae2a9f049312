//! The daemon with no `--interval`, with and without drift events. The referee judges every write here too.

use std::time::Duration;

use fitout_engine::{AwsProvider, CallCounts};
use fitout_plan::kinds::{file_system, mount_targets, node_group, role, rule, security_group};
use fitout_plan::live::{EventRule, NodeGroupConfig, ObjectKind};
use fitout_plan::{AwsOp, TagEdit};
use fitout_simulation::world::{Delivery, IAM_REGION, MINUTE, Millis, SECOND, THEIRS, World};
use fitout_simulation::{Command, Fleet, Replica, StackFile, Stage, commands, on_paused_clock};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

const COUNTED: [&str; 4] = ["ec2", "efs", "eks", "iam"];
const ADMINISTRATOR: &str = "arn:aws:iam::aws:policy/AdministratorAccess";
const HOUR: Millis = 60 * MINUTE;

async fn wait(span: Millis) {
    sleep(Duration::from_millis(span)).await;
}

/// One account's stacks, and their daemon.
struct Site {
    fleet: Fleet,
    daemon: Replica,
}

/// The first of the stacks has `driftEvents`. The test begins once all count on them.
fn with_events(stacks: usize, test: impl AsyncFnOnce(&mut Site)) {
    on_paused_clock(0, async {
        let mut fleet = Fleet::default();
        fleet.add_account(stacks, true).await;
        let mut site = Site { daemon: fleet.start_daemon(), fleet };
        site.until(MINUTE, Site::counts_on_events).await;
        test(&mut site).await;
        assert_eq!(site.fleet.violation(), None);
    });
}

fn counted(calls: &CallCounts) -> u64 {
    COUNTED.iter().filter_map(|service| calls.get(service)).sum()
}

/// Every whole pass calls IAM. The looks at health between passes do not.
fn of_passes(calls: &CallCounts) -> u64 {
    calls["iam"]
}

fn own<'a>(mut names: impl Iterator<Item = &'a String>) -> String {
    names.find(|name| !name.contains(THEIRS)).expect("the stack has one").clone()
}

/// One of each service, and one whose event names only a part of its resource.
const EDITS: [fn(&World) -> AwsOp; 5] = [
    attach_administrator,
    |world| {
        let group = own(world.security_groups.keys());
        let rules = world.security_groups[&group].rules.clone();
        AwsOp::SecurityGroup(security_group::Write::Revoke { group, rules })
    },
    |world| {
        let (file_system, lifecycle) = (own(world.storage.keys()), Default::default());
        AwsOp::FileSystem(file_system::Write::SetLifecycle { file_system, lifecycle })
    },
    |world| {
        let file_system = own(world.storage.keys());
        let id = world.storage[&file_system].targets[0].id.clone();
        AwsOp::MountTargets(mount_targets::Write::Delete { file_system, id })
    },
    |world| {
        let (name, edit) = (own(world.groups.keys()), TagEdit::Remove(["Tenant".into()].into()));
        AwsOp::NodeGroup(node_group::Write::Retag { arn: world.groups[&name].live.arn.clone(), name, edit })
    },
];

fn attach_administrator(world: &World) -> AwsOp {
    AwsOp::IamRole(role::Write::AttachPolicy { role: own(world.roles.keys()), arn: ADMINISTRATOR.into() })
}

impl Site {
    fn world<T>(&self, stack: usize, look: impl FnOnce(&mut World) -> T) -> T {
        look(&mut self.fleet.stacks[stack].0.lock().world)
    }

    fn edit(&self, stack: usize, user: &str, edit: impl FnOnce(&World) -> AwsOp) {
        self.world(stack, |world| world.write_by_hand(user, edit(world))).unwrap();
    }

    fn deliver(&self, delivery: Delivery) {
        self.world(0, |world| world.trail.lock().delivery = delivery);
    }

    fn has_administrator(&self, stack: usize) -> bool {
        self.world(stack, |world| world.roles.values().any(|role| role.attached.contains(ADMINISTRATOR)))
    }

    fn statuses(&self) -> impl Iterator<Item = Value> {
        (0..self.fleet.stacks.len()).map(|stack| self.daemon.status(stack))
    }

    fn counts_on_events(&self) -> bool {
        self.statuses().all(|it| it["events"]["state"] == "flowing" && it["intervalSeconds"].as_u64() >= Some(1200))
    }

    fn polls(&self) -> bool {
        self.statuses().all(|it| it["events"]["state"] == "silent" && it["intervalSeconds"] == 60)
    }

    /// Newest first.
    fn repairs(&self, stack: usize) -> Vec<Value> {
        self.daemon.status(stack)["repairs"].as_array().unwrap().clone()
    }

    async fn outstanding(&self, stack: usize) -> Vec<String> {
        let (simulation, file) = &self.fleet.stacks[stack];
        commands::outstanding(&simulation.start(Command::Apply, "reader", file.clone())).await
    }

    async fn until(&self, within: Millis, is_so: impl Fn(&Self) -> bool) {
        let began = Instant::now();
        while !is_so(self) {
            let mut shown = self.daemon.status(0);
            shown["resources"].as_array_mut().unwrap().retain(|it| it["status"] != "synced");
            let trace = self.world(0, |world| world.trace.join("\n"));
            assert!(began.elapsed() < Duration::from_millis(within), "not within {within} ms\n{trace}\n{shown:#}");
            wait(250).await;
        }
    }

    async fn calls_in(&self, span: Millis) -> CallCounts {
        let before = self.daemon.calls();
        wait(span).await;
        self.daemon.calls_since(&before)
    }
}

#[test]
fn a_stack_at_rest_makes_at_most_two_calls_a_minute_and_still_looks() {
    with_events(1, async |site| {
        let calls = counted(&site.calls_in(3 * HOUR).await);
        assert!((180..=2 * 180).contains(&calls), "{calls} calls in three hours");
        assert!(site.counts_on_events() && site.repairs(0).is_empty());
    });
}

#[test]
fn a_hand_edit_is_undone_within_five_seconds_of_its_event_and_its_editor_is_named() {
    with_events(2, async |site| {
        site.deliver(Delivery { delay: 0..1, ..Delivery::default() });
        // The second stack has no queue of its own.
        for (at, edit) in EDITS.into_iter().enumerate() {
            let (user, repairs) = (format!("editor-{at}"), site.repairs(1).len());
            let bystander = of_passes(&site.daemon.links[0].calls());
            site.edit(1, &user, edit);
            site.until(5 * SECOND, |site| site.repairs(1).len() > repairs).await;
            assert_eq!(site.repairs(1)[0]["editedBy"], site.world(1, |world| world.place.user(&user)));
            wait(20 * SECOND).await;
            assert_eq!(site.outstanding(1).await, [""; 0]);
            assert_eq!(of_passes(&site.daemon.links[0].calls()), bystander);
        }
        assert!(site.counts_on_events());
    });
}

#[test]
fn an_edit_that_takes_eks_a_while_to_make_is_undone_once_it_can_be() {
    with_events(1, async |site| {
        site.edit(0, "mallory", |world| {
            let config = NodeGroupConfig { remove_labels: ["workload".into()].into(), ..Default::default() };
            let mut groups = world.groups.iter().filter(|(_, it)| it.live.settings.labels.contains_key("workload"));
            AwsOp::NodeGroup(node_group::Write::Configure { name: groups.next().unwrap().0.clone(), config })
        });
        site.until(40 * SECOND, |site| !site.repairs(0).is_empty()).await;
        assert_eq!(site.repairs(0)[0]["editedBy"], site.world(0, |world| world.place.user("mallory")));
        site.until(MINUTE, Site::counts_on_events).await;
        assert_eq!(site.outstanding(0).await, [""; 0]);
    });
}

#[test]
fn messages_that_are_malformed_or_about_others_start_no_pass_and_leave_the_queue() {
    with_events(1, async |site| {
        let of_others = json!({"eventSource": "iam.amazonaws.com", "requestParameters": {"roleName": THEIRS}});
        let bodies = [
            String::new(),
            "\u{0}not JSON".into(),
            "[".repeat(10_000),
            json!({"detail": 7, "source": ["aws.eks"]}).to_string(),
            json!({"detail": {"eventSource": "", "userIdentity": [], "requestParameters": "%ff%"}}).to_string(),
            json!({"detail": of_others}).to_string(),
        ];
        let before = site.daemon.calls();
        for body in bodies.iter().cycle().take(600) {
            site.world(0, |world| world.publish(IAM_REGION, body));
            wait(20).await;
        }
        wait(MINUTE).await;
        assert_eq!(of_passes(&site.daemon.calls_since(&before)), 0);
        assert!(site.counts_on_events());
        site.until(SECOND, |site| site.world(0, |world| world.trail.lock().backlog()) == 0).await;
    });
}

#[test]
fn late_and_repeated_events_lead_to_one_repair_for_each_edit() {
    with_events(1, async |site| {
        site.deliver(Delivery { delay: 0..3 * MINUTE, lost: 0.0, repeated: 1.0 });
        EDITS.into_iter().for_each(|edit| site.edit(0, "mallory", edit));
        site.deliver(Delivery::default());
        wait(4 * MINUTE).await;
        assert_eq!((site.outstanding(0).await, site.repairs(0).len()), (Vec::new(), EDITS.len()));
        assert!(site.counts_on_events());
    });
}

#[test]
fn edits_whose_events_are_lost_are_undone_within_the_interval_that_is_shown() {
    with_events(1, async |site| {
        site.deliver(Delivery { lost: 1.0, ..Delivery::default() });
        EDITS.into_iter().for_each(|edit| site.edit(0, "mallory", edit));
        site.deliver(Delivery::default());
        wait(site.daemon.status(0)["intervalSeconds"].as_u64().unwrap() * SECOND).await;
        assert_eq!((site.outstanding(0).await, site.repairs(0).len()), (Vec::new(), EDITS.len()));
        assert!(site.repairs(0).iter().all(|repair| repair["editedBy"].is_null()));
        site.until(2 * MINUTE, Site::counts_on_events).await;
    });
}

#[test]
fn while_the_trail_is_stopped_it_says_so_and_polls_and_it_misses_no_edit_at_either_end() {
    with_events(2, async |site| {
        let stop_for = |span| {
            let until = Instant::now() + Duration::from_millis(span);
            site.world(0, |world| world.trail.lock().stopped_until = Some(until));
        };
        wait(2 * MINUTE).await;
        stop_for(HOUR);
        site.edit(1, "mallory", attach_administrator);
        site.until(70 * SECOND, |site| site.polls() && !site.has_administrator(1)).await;
        let reason = site.daemon.status(1)["events"]["reason"].to_string();
        assert!(reason.contains("needs a trail"), "{reason}");

        wait(5 * MINUTE).await;
        site.edit(1, "mallory", attach_administrator);
        site.until(70 * SECOND, |site| !site.has_administrator(1)).await;

        wait(3 * MINUTE).await;
        site.edit(0, "mallory", attach_administrator);
        stop_for(0);
        site.until(MINUTE, Site::counts_on_events).await;
        assert!(!site.has_administrator(0));
        assert_eq!(of_passes(&site.calls_in(10 * MINUTE).await), 0);
    });
}

#[test]
fn a_rule_that_is_switched_off_is_missed_and_switched_on_again() {
    with_events(1, async |site| {
        site.edit(0, "mallory", |world| {
            let rules = world.trail.lock().rules.clone();
            let (arn, live) = rules.into_iter().find(|(arn, _)| arn.contains(IAM_REGION)).unwrap();
            AwsOp::Rule(rule::Write::Put { arn, rule: EventRule { state: "DISABLED".into(), ..live } })
        });
        site.edit(0, "mallory", attach_administrator);
        site.until(70 * SECOND, |site| !site.has_administrator(0)).await;
        site.until(2 * MINUTE, Site::counts_on_events).await;
        assert_eq!(site.outstanding(0).await, [""; 0]);
    });
}

#[test]
fn only_the_leader_reads_the_queues_and_the_next_one_takes_them_over() {
    for end in [Replica::kill, Replica::stop] {
        with_events(1, async |site| {
            let standby = site.fleet.start_daemon();
            wait(2 * MINUTE).await;
            assert_eq!(standby.status(0)["role"], "standby");
            assert_eq!(standby.calls().get("queues and probes"), None);

            end(&std::mem::replace(&mut site.daemon, standby));
            site.edit(0, "mallory", attach_administrator);
            site.until(25 * SECOND, |site| !site.has_administrator(0)).await;
            site.until(MINUTE, Site::counts_on_events).await;

            site.edit(0, "trudy", EDITS[1]);
            site.until(8 * SECOND, |site| site.repairs(0).len() == 2).await;
            assert_eq!(site.repairs(0)[0]["editedBy"], site.world(0, |world| world.place.user("trudy")));
        });
    }
}

#[test]
fn a_daemon_whose_file_is_superseded_polls_as_the_other_writers_calls_start_no_pass() {
    with_events(1, async |site| {
        let (simulation, file) = site.fleet.stacks[0].clone();
        let newer = StackFile { digest: file.digest.chars().rev().collect(), ..file };
        assert_eq!(Stage::new(simulation).apply(newer).await, [""; 0]);
        wait(MINUTE).await;
        assert!(site.daemon.status(0)["reportOnly"].is_string());

        site.world(0, |world| world.write_as_fitout("admin", attach_administrator(world))).unwrap();
        site.until(70 * SECOND, |site| site.daemon.status(0)["held"] != json!([])).await;
    });
}

#[test]
fn a_workload_that_falls_ill_shows_within_a_minute_with_no_pass_and_so_does_its_recovery() {
    with_events(1, async |site| {
        // No watch reports a change of status.
        let set_available = |count: Value| {
            site.world(0, |world| {
                let mut all = world.objects.iter_mut();
                let (target, object) = all.find(|(it, _)| it.kind == ObjectKind::Deployment).unwrap();
                (target.to_string(), std::mem::replace(&mut object["status"]["availableReplicas"], count))
            })
        };
        let before = site.daemon.calls();
        wait(5 * MINUTE).await;
        assert_eq!(site.daemon.status(0)["healthy"], true);
        assert_eq!(of_passes(&site.daemon.calls_since(&before)), 0);

        let (address, available) = set_available(json!(0));
        site.until(62 * SECOND, |site| site.daemon.status(0)["healthy"] == false).await;
        assert_eq!(site.daemon.status(0)["unhealthy"][0]["address"], address);
        assert_eq!(of_passes(&site.daemon.calls_since(&before)), 0);

        set_available(available);
        site.until(10 * SECOND, |site| site.daemon.status(0)["healthy"] == true).await;
        site.until(SECOND, Site::counts_on_events).await;
    });
}

#[test]
fn a_fleet_without_events_keeps_to_five_calls_a_second_for_each_service_and_leaves_no_stack_out() {
    const STACKS: usize = 24;
    const WATCHED: Millis = 3 * MINUTE;
    on_paused_clock(0, async {
        let mut fleet = Fleet::default();
        fleet.add_account(STACKS, false).await;
        let site = Site { daemon: fleet.start_daemon(), fleet };
        wait(2 * MINUTE).await;
        let before = site.daemon.calls();
        (0..STACKS).for_each(|stack| site.edit(stack, "mallory", EDITS[2]));
        wait(WATCHED).await;
        let calls = site.daemon.calls_since(&before);
        let busiest = COUNTED.iter().map(|service| calls[service]).max().unwrap();
        // Unchecked, they would make over six a second. One pass may straddle the end.
        assert!((4 * WATCHED / SECOND..=5 * WATCHED / SECOND + 15).contains(&busiest), "{calls:?}");
        assert!((0..STACKS).all(|stack| site.repairs(stack).len() == 1));
        assert!(site.statuses().any(|it| it["intervalSeconds"].as_u64() > Some(60)));
    });
}
