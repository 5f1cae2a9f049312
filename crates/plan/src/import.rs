//! `import cluster`: a stack file from a live cluster, written so that adopting it disrupts nothing.

use std::collections::BTreeSet;

use fitout_spec::Stack;

use crate::KindId;
use crate::core::{Context, Impact, Imported, Known, all};
use crate::kinds::object;
use crate::plan::Plan;

/// `base` names the cluster. Values that may hold secrets stay out unless `reveal` is set.
pub fn import(cx: &Context, base: &Stack, reveal: bool) -> Known<Imported> {
    let (skipped, taken, entries) = Default::default();
    let mut imported = Imported { stack: base.clone(), skipped, reveal, taken, entries };
    imported.stack.cluster.account_id = Some(cx.target.account.clone());
    all(KindId::ALL.iter().map(|kind| (kind.entry_points().import)(cx, &mut imported)))?;
    Ok(imported)
}

impl Imported {
    /// Ignores whatever adopting this stack would otherwise take away: what a stack file cannot say exactly.
    pub fn leave_alone(&mut self, adoption: &Plan) {
        let costly = adoption.changes().filter(|(_, change)| change.cost.impact() > Impact::Safe);
        let fields = costly.flat_map(|(entry, change)| change.differences.iter().map(|it| (&entry.address, &it.field)));
        let fields = fields.filter_map(|(address, field)| Some((address, object::field_to_ignore(address, field)?)));
        for (address, field) in fields.collect::<BTreeSet<_>>() {
            self.ignore(address, field, "adopting it as written would change what runs");
        }
    }
}
