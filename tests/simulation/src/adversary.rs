//! The adversary: it changes the file, starts writers, and strikes at them and at the cluster while they work.

use std::time::Duration;

use fastrand::Rng;
use fitout_plan::kinds::role;
use fitout_plan::{AwsOp, Record};
use tokio::time::Instant;

use crate::commands;
use crate::referee::STACK;
use crate::scenario::{Version, pick};
use crate::simulation::State;
use crate::stage::{Stage, TIMER_PERIOD, Timer};
use crate::world::{Delivery, MINUTE, Owner, SECOND, THEIRS, Trouble};

const WHO: &str = "adversary";

pub struct Adversary<'a> {
    stage: &'a mut Stage,
    rng: Rng,
    /// Every version that the file has had, the latest last.
    versions: Vec<Version>,
}

impl<'a> Adversary<'a> {
    /// Sets up to two daemons and two timers going, with the file that has been applied.
    pub fn new(stage: &'a mut Stage, mut rng: Rng, first: Version) -> Self {
        let (daemons, timers) =
            pick(&mut rng, &[(0, 0), (0, 0), (1, 0), (1, 0), (2, 0), (0, 1), (1, 1), (0, 2), (2, 1)]);
        stage.daemons = (0..daemons).map(|_| stage.new_daemon(first.file())).collect();
        for user in &["timer", "cron"][..timers] {
            let due = stage.simulation.now() + rng.u64(..TIMER_PERIOD);
            stage.timers.push(Timer { user, file: first.file(), due, task: None });
        }
        Self { stage, rng, versions: vec![first] }
    }

    fn latest(&self) -> Version {
        self.versions[self.versions.len() - 1]
    }

    /// Returns the version of the file that it leaves behind.
    pub async fn play(mut self) -> Version {
        if self.rng.bool() {
            self.strike_an_app();
        }
        let (has_upgrades, has_events) = (self.latest().minor.is_some(), self.latest().has_events);
        if has_upgrades {
            let raised = self.latest().raised(&mut self.rng);
            let version = if self.rng.u8(..3) == 0 { raised.edited(&mut self.rng) } else { raised };
            self.hand_out(version);
        } else {
            self.change_file();
        }
        for _ in 0..self.rng.usize(2..16) {
            self.bide().await;
            if self.stage.has_failed() {
                break;
            }
            self.stage.revive_daemons();
            match self.rng.u8(..if has_upgrades || has_events { 26 } else { 20 }) {
                0..=2 => self.change_file(),
                3..=5 => self.retry(),
                6..=9 => self.strike_a_writer(),
                10..=14 => self.strike_an_app(),
                15 | 16 => self.strike_a_node(),
                17 => self.lose_record(),
                18 | 19 => self.spoil_calls(),
                _ if has_events => self.strike_by_event(),
                _ => self.strike_the_control_plane(),
            }
        }
        self.latest()
    }

    /// Waits for a while, or until just after one of fitout's next few writes, where a blow is hardest to take.
    async fn bide(&mut self) {
        if self.rng.u8(..3) == 0 {
            let longest = pick(&mut self.rng, &[2 * SECOND, 30 * SECOND, 3 * MINUTE]);
            return self.stage.wait(self.rng.u64(..longest)).await;
        }
        let (written, writes) = (self.stage.simulation.written.clone(), self.rng.usize(1..10));
        tokio::select! {
            biased;
            () = async { for _ in 0..writes { written.notified().await } } => {}
            () = self.stage.wait(MINUTE) => {}
        }
        let longest = pick(&mut self.rng, &[1, 200, 2 * SECOND]);
        self.stage.wait(self.rng.u64(..longest)).await;
    }

    /// Edits or reverts the file.
    fn change_file(&mut self) {
        let reverts = self.versions.len() > 1 && self.rng.u8(..3) == 0;
        let version =
            if reverts { self.versions[self.versions.len() - 2] } else { self.latest().edited(&mut self.rng) };
        self.hand_out(version);
    }

    /// Gives the file to some of the writers. The rest keep what they have.
    fn hand_out(&mut self, version: Version) {
        self.versions.push(version);
        let (file, mut given) = (version.file(), false);
        for daemon in self.stage.daemons.iter().filter(|_| self.rng.u8(..4) > 0) {
            daemon.give(file.clone());
            given = true;
        }
        for timer in self.stage.timers.iter_mut().filter(|_| self.rng.bool()) {
            (timer.file, timer.due, given) = (file.clone(), 0, true);
        }
        if !given || self.rng.u8(..4) == 0 {
            self.retry();
        }
    }

    /// A person or CI applies the latest file, whatever else is running.
    fn retry(&mut self) {
        let timeout = pick(&mut self.rng, &[Duration::from_secs(40), commands::TIMEOUT, commands::TIMEOUT]);
        self.stage.start_apply(self.latest().file(), timeout);
    }

    fn strike_a_writer(&mut self) {
        let running: Vec<_> = self.stage.running().collect();
        let Some(task) = self.rng.choice(running) else { return self.retry() };
        let (what, span) = match self.rng.u8(..6) {
            0 | 1 => ("kills", None),
            2 => ("stops", None),
            3 => ("short freezes", Some(self.rng.u64(SECOND..17 * SECOND))),
            _ => ("freezes past the Lease", Some(self.rng.u64(20 * SECOND..MINUTE))),
        };
        match (what, span) {
            (_, Some(span)) => task.link.freeze(span),
            ("kills", _) => task.link.kill.cancel(),
            _ => task.link.stop.cancel(),
        }
        task.link.log(span.map_or(format!("(the adversary {what} it)"), |span| format!("(is frozen for {span} ms)")));
        self.stage.count(what);
        if self.rng.bool() {
            self.retry();
        }
    }

    fn strike_an_app(&mut self) {
        let world = &mut self.stage.simulation.lock().world;
        let app = self.rng.usize(..world.apps.len());
        let pods: Vec<_> = (0..world.pods.len()).filter(|at| world.pods[*at].app == app).collect();
        let what = match (self.rng.u8(..12), self.rng.choice(pods)) {
            (0..=4, _) => {
                let troubles =
                    [Trouble::Refused, Trouble::Refused, Trouble::NeverReady, Trouble::NeverReady, Trouble::Slow];
                world.apps[app].trouble = pick(&mut self.rng, &troubles);
                format!("new pods are {:?}", world.apps[app].trouble)
            }
            (5 | 6, Some(pod)) => {
                world.crash(pod);
                format!("{} crash-loops", world.pods[pod].live.name)
            }
            (7 | 8, _) => {
                world.scale(app, self.rng.usize(1..=4));
                format!("scaled to {}", world.apps[app].wanted)
            }
            (9, _) if world.apps[app].owner == Owner::Deployment => {
                world.restart(app);
                "rolled out again".into()
            }
            _ => {
                world.heal(app);
                "healed".into()
            }
        };
        world.stir();
        world.log(WHO, format!("{}: {what}", world.apps[app].name));
    }

    /// Prefers the nodes that carry a drain's marks.
    fn strike_a_node(&mut self) {
        let world = &mut self.stage.simulation.lock().world;
        let marked_only = self.rng.bool() && world.nodes.values().any(|it| !it.live.annotations.is_empty());
        let nodes = world.nodes.values().filter(|it| !marked_only || !it.live.annotations.is_empty());
        let Some(name) = self.rng.choice(nodes.map(|it| it.live.name.clone()).collect::<Vec<_>>()) else { return };
        if self.rng.u8(..3) == 0 { world.fail_node(WHO, &name) } else { world.remove_node(WHO, &name) }
    }

    /// Where EKS would refuse a move by hand, the way is cleared instead.
    fn strike_the_control_plane(&mut self) {
        let State { world, referee, .. } = &mut *self.stage.simulation.lock();
        let (choice, next) = (self.rng.u8(..8), world.control_plane.minor + 1);
        let what = match choice {
            0..=2 if world.roll_back() => "rollbacks by hand",
            3 if world.move_control_plane(next).is_ok() => "upgrades by hand",
            4 => {
                world.control_plane.others_lag = true;
                "other owners that lag"
            }
            5 | 6 => {
                world.control_plane.has_red_insight = true;
                "insights turned red"
            }
            _ => {
                (world.control_plane.has_red_insight, world.control_plane.others_lag) = (false, false);
                "ways cleared for an upgrade"
            }
        };
        world.stir();
        world.log(WHO, what);
        referee.observe(world);
        referee.tally.count(what);
    }

    /// The trail stops for long enough to be missed. An event that is lost alone rightly waits for the long interval.
    fn strike_by_event(&mut self) {
        let State { world, referee, .. } = &mut *self.stage.simulation.lock();
        let own = world.roles.values().filter(|it| !it.name.contains(THEIRS));
        let policies: Vec<_> = own.filter_map(|it| Some((it.name.clone(), it.attached.first()?.clone()))).collect();
        let what = match (self.rng.u8(..5), self.rng.choice(policies)) {
            (0..=2, Some((role, arn))) => {
                world.write_by_hand(WHO, AwsOp::IamRole(role::Write::DetachPolicy { role, arn })).expect("it exists");
                "edits by hand"
            }
            (3, _) => {
                world.trail.lock().stopped_until = Some(Instant::now() + Duration::from_secs(self.rng.u64(70..200)));
                "trails stopped"
            }
            _ => {
                world.trail.lock().delivery = Delivery { delay: 0..45 * SECOND, lost: 0.0, repeated: 0.5 };
                "events made late and repeated"
            }
        };
        world.log(WHO, what);
        referee.tally.count(what);
    }

    fn lose_record(&mut self) {
        let State { world, referee, .. } = &mut *self.stage.simulation.lock();
        world.log(WHO, "deletes the record");
        world.store(Record::target(STACK), None);
        referee.observe(world);
        referee.tally.count("records lost");
    }

    fn spoil_calls(&mut self) {
        let state = &mut *self.stage.simulation.lock();
        let (now, span) = (state.world.now, self.rng.u64(SECOND..25 * SECOND));
        let (until, what) = match self.rng.u8(..3) {
            0 => (&mut state.stalled_until, "stalls the apiserver"),
            _ => (&mut state.flaky_until, "fails calls and drops replies"),
        };
        *until = (now + span).max(*until);
        state.processes.iter_mut().for_each(|it| it.delays.push(now..now + span));
        state.world.log(WHO, format_args!("{what} for {span} ms"));
    }
}
