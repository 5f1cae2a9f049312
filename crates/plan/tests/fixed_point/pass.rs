//! The engine's loop, one step at a time and with no waiting.

use std::collections::BTreeSet;
use std::sync::Arc;

use fitout_plan::*;
use fitout_spec::Stack;

use crate::world::World;

/// No resource here takes nearly this many steps.
const STEPS: usize = 100;

pub struct Loaded {
    pub stack: Arc<Stack>,
    pub digest: String,
}

pub struct Pass<'a> {
    world: &'a mut World,
    inventory: Inventory,
    /// The pass is killed when it wants more.
    writes_left: usize,
}

type Done = Vec<(Op, Receipt)>;

impl<'a> Pass<'a> {
    pub fn new(world: &'a mut World, writes_left: usize) -> Self {
        Self { world, inventory: Inventory::new(), writes_left }
    }

    /// All that keeps the plan from being empty, or a second run from writing nothing.
    pub fn outstanding(&mut self, file: &Loaded) -> Vec<String> {
        let plan = self.plan(file);
        let changes = plan.changes().map(|(entry, change)| format!("{}: {change:?}", entry.address));
        let errors = plan.entries.iter().flat_map(Entry::errors).map(String::from);
        let record = plan.record_ops(&plan.basis.record, self.world.now);
        changes.chain(errors).chain(record.iter().map(|op| format!("{op:?}"))).collect()
    }

    /// Gives the plan that it set out to apply.
    pub fn apply(&mut self, file: &Loaded) -> Plan {
        let plan = self.plan(file);
        self.execute(&plan);
        plan
    }

    fn ask<T>(&mut self, question: impl Fn(&View) -> Known<T>) -> Result<T, Fault> {
        loop {
            let view = View::new(&self.inventory);
            match question(&view) {
                Ok(answer) => return Ok(answer),
                Err(Unknown::Failed(fault)) => return Err(fault),
                Err(Unknown::Unread) => {}
            }
            for query in view.into_asked() {
                self.inventory.entry(query).or_insert_with_key(|query| Ok(Arc::new(self.world.read(query))));
            }
        }
    }

    fn entry(&mut self, basis: &Basis, resource: Arc<dyn Resource>, orphan: bool) -> Entry {
        let moment = Moment::planning(self.world.now);
        let result = self.ask(|view| basis.assess(&*resource, view, moment));
        Entry { address: resource.address(), resource, orphan, result, asked: BTreeSet::new() }
    }

    fn plan(&mut self, file: &Loaded) -> Plan {
        let now = self.world.now;
        let basis = self.ask(|view| Basis::establish(&file.stack, &file.digest, &Intent::default(), view, now));
        let basis = Arc::new(basis.unwrap());
        let mut entries: Vec<_> =
            basis.graph.resources.iter().map(|it| self.entry(&basis, it.clone(), false)).collect();
        let owned = self.ask(|view| survey(&basis.context(view, Moment::planning(now)))).unwrap();
        let pruning = match entries.iter().find(|entry| entry.result.is_err() || entry.is_conflict()) {
            Some(entry) => Pruning::Incomplete(entry.address.clone()),
            None => {
                let count = owned.len();
                for orphan in removals(&basis, &entries, owned) {
                    entries.push(self.entry(&basis, orphan, true));
                }
                Pruning::Complete(count)
            }
        };
        Plan { basis, entries, pruning, cluster_recreated: false }
    }

    /// Here and below, `None` means that the pass was killed.
    fn execute(&mut self, plan: &Plan) -> Option<()> {
        self.write_record(plan)?;
        let (mut blocked, mut written) = (BTreeSet::new(), Vec::new());
        for entry in &plan.entries {
            let mut done = Done::new();
            let inputs_failed = entry.resource.needs().iter().any(|edge| blocked.contains(&edge.address));
            if entry.result.is_err() || entry.is_conflict() || inputs_failed {
                blocked.insert(entry.address.clone());
            } else if !entry.changes().is_empty() {
                self.converge(&plan.basis, entry, &mut done)?;
            }
            written.push(done);
        }
        // A write can free an earlier resource.
        for (entry, done) in plan.entries.iter().zip(&mut written) {
            if !entry.orphan && !blocked.contains(&entry.address) {
                self.converge(&plan.basis, entry, done)?;
            }
        }
        let entries = plan.entries.iter().map(|it| self.entry(&plan.basis, it.resource.clone(), it.orphan)).collect();
        self.write_record(&Plan { basis: plan.basis.clone(), entries, pruning: plan.pruning.clone(), ..*plan })
    }

    fn converge(&mut self, basis: &Basis, entry: &Entry, done: &mut Done) -> Option<()> {
        let address = &entry.address;
        let shown = entry.changes().iter().map(|change| change.cost.impact()).max().unwrap_or(Impact::Safe);
        let mut last = None;
        for turn in 0..STEPS {
            let moment = Moment { now: self.world.now, done, executing: turn > 0 };
            let found = self.ask(|view| basis.assess(&*entry.resource, view, moment)).unwrap();
            let Some(change) = found.changes.into_iter().next() else { return Some(()) };
            if turn == 0 {
                continue;
            }
            assert!(change.cost.impact() <= shown, "{address} costs more than its plan showed: {change:?}");
            match &change.step {
                Step::Fail(reason) => panic!("{address} failed: {reason}"),
                Step::Wait(_) => self.world.tick(),
                Step::Run(ops) => {
                    for op in ops {
                        // The engine never repeats a write that AWS accepted.
                        if matches!(op, Op::Kube(_)) || done.iter().all(|(earlier, _)| earlier != op) {
                            done.push((op.clone(), self.write(op)?));
                        }
                    }
                }
            }
            last = Some(change);
        }
        panic!("{address} does not come to rest: {last:?}")
    }

    fn write_record(&mut self, plan: &Plan) -> Option<()> {
        let record = self.ask(|view| Record::read(&plan.basis.site, view)).unwrap();
        plan.record_ops(&record, self.world.now).into_iter().try_for_each(|op| self.write(&op.into()).map(drop))
    }

    fn write(&mut self, op: &Op) -> Option<Receipt> {
        self.writes_left = self.writes_left.checked_sub(1)?;
        self.world.check(op);
        // Nodes follow their groups without any write to the cluster.
        self.inventory.retain(|query, _| !op.outdates(query) && *query != Query::Kube(KubeQuery::Nodes {}));
        Some(self.world.perform(op.clone()))
    }
}
