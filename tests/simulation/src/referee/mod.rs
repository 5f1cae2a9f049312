//! Judges each write of fitout's against the world as it really is. It uses none of fitout's own rules.

mod drains;
mod files;
mod floors;
mod leases;
mod removals;
mod upgrades;

use fitout_plan::{Fault, KubeOp, Op, Receipt, Record, names};

use self::drains::Drains;
use self::files::Files;
use self::upgrades::Upgrades;
use crate::process::Process;
use crate::tally::Tally;
use crate::trace::describe;
use crate::world::{Millis, World};

/// The name of the stack in every file.
pub const STACK: &str = "default";

#[derive(Clone, Debug, PartialEq)]
pub struct Violation {
    /// One of the rules in `docs/simulation.md`.
    pub rule: &'static str,
    pub detail: String,
}

type Verdict = Result<(), Violation>;

fn broken(rule: &'static str, detail: String) -> Verdict {
    Err(Violation { rule, detail })
}

/// Nothing rests on the history, so any writer may add to it, with no Lease.
fn is_history(op: &Op) -> bool {
    matches!(op, Op::Kube(KubeOp::PatchRecord { target, .. }) if target.name == names::history(STACK))
}

#[derive(Default)]
pub struct Referee {
    /// The first one.
    pub violation: Option<Violation>,
    pub tally: Tally,
    /// When a write last began.
    pub last_write: Millis,
    pub files: Files,
    drains: Drains,
    upgrades: Upgrades,
    had_record: bool,
}

impl Referee {
    pub fn call(&mut self, world: &mut World, verdict: Verdict) {
        if let (Err(violation), None) = (verdict, &self.violation) {
            world.log("REFEREE", format_args!("{}: {}", violation.rule, violation.detail));
            self.violation = Some(violation);
        }
    }

    /// Follows what happens without a write of fitout's.
    pub fn observe(&mut self, world: &World) {
        let has_record = world.objects.contains_key(&Record::target(STACK));
        if std::mem::replace(&mut self.had_record, has_record) && !has_record {
            self.files = Files::default();
            self.drains.lose_record(world.now);
        }
        self.drains.observe(world);
        self.upgrades.observe(world, &self.drains);
    }

    pub fn write_begins(&mut self, world: &mut World, process: &Process, op: &Op) {
        self.last_write = world.now;
        if !is_history(op) {
            self.call(world, leases::check(world, process, op));
        }
    }

    /// Makes the write. One that the world refuses harms no workload, but must still not have been sent if it is
    /// someone else's, in use, or from a stale file.
    pub fn write_lands(&mut self, world: &mut World, process: &Process, op: Op) -> Result<Receipt, Fault> {
        self.observe(world);
        if let (true, Op::Kube(op)) = (is_history(&op), &op) {
            return world.write_kube(op.clone()).map(|()| None);
        }
        world.log(&process.name, describe(&op));
        let sent = leases::check(world, process, &op).and_then(|()| removals::check(world, process, &op));
        self.call(world, sent.and_then(|()| self.upgrades.check_call(world, process, &op)));
        let (standing, harm) = (self.files.check(world, process, &op), self.drains.check(world, process, &op));
        let harm = harm.and_then(|()| self.upgrades.check_start(world, process, &op));
        let victim = drains::victim(world, &op).filter(|pod| world.serves(pod)).map(|pod| pod.live.uid.clone());
        let reply = match op.clone() {
            Op::Aws(op) => world.write_as_fitout(process.user, op),
            Op::Kube(op) => world.write_kube(op).map(|()| None),
        };
        if let Err(fault) = &reply {
            world.log(&process.name, format_args!("  is refused: {fault}"));
            self.tally.count("refused writes");
            // A precondition is what keeps a deposed writer from the record.
            if !matches!(op, Op::Kube(KubeOp::PatchRecord { .. })) {
                self.call(world, standing);
            }
            return reply;
        }
        self.tally.count("writes");
        self.call(world, standing.and(harm));
        self.files.note(process, &op, &mut self.tally);
        self.drains.note(world, process, &op, victim, &mut self.tally);
        removals::count(&op, &mut self.tally);
        upgrades::count(world, process, &op, &mut self.tally);
        self.observe(world);
        reply
    }
}
