//! How far a bundle has got: by its note in the record, or by what is live if there is none.

use super::release::Release;
use super::wanted::{has_stamp_of, stamped};
use serde_json::Value;

use super::{Bundle, Item, Source, is_workload};
use crate::core::marks::PART_LABEL;
use crate::core::{Context, Cost, Known, all, is_ignored, unless_denied};
use crate::kinds::object::is_kept_for_good;
use crate::kinds::object::lookup::find;
use crate::kube::ObjectKind;
use crate::record::BundleNote;

/// In place of the inputs of a chart that is installed from others than fitout can tell.
const OTHER_INPUTS: &str = "unknown";

impl Bundle {
    /// Its note once all of it is applied.
    pub(crate) fn finished_note(&self, before: &BundleNote) -> BundleNote {
        let changes =
            before.changes + u32::from(before.inputs.as_ref() != Some(&self.inputs) || before.hooks.is_some());
        let (inputs, version) = (Some(self.inputs.clone()), self.version());
        BundleNote { inputs, version, depth: self.depth, changes, ..BundleNote::default() }
    }
}

pub fn recorded(cx: &Context, bundle: &Bundle) -> Known<Option<BundleNote>> {
    Ok(cx.current_record()?.bundles.remove(&bundle.key()))
}

/// What making one of the bundle's objects costs.
pub fn cost_of_creation(cx: &Context, bundle: &Bundle) -> Known<Cost> {
    let Some(chart) = &bundle.chart else { return Ok(Cost::Safe) };
    let (note, unattended) = (recorded(cx, bundle)?, cx.intent.is_unattended());
    Ok(match note {
        Some(note) if note.adopting => {
            if unattended {
                Cost::ATTENDED
            } else {
                Cost::Safe
            }
        }
        // Only the note that is written before the first object tells that the version is lost.
        Some(note)
            if note.has_other_version(&bundle.version())
                || (unattended && note.inputs.is_some() && note.version.is_none()) =>
        {
            Cost::UPGRADE
        }
        None if unattended && Release::exists(cx, chart.spec.namespace(), bundle.name())? => Cost::ATTENDED,
        _ => Cost::Safe,
    })
}

/// For an object that fitout wrote from something else: whether that may have been another version of the chart.
pub fn may_be_upgrade(cx: &Context, bundle: &Bundle) -> Known<bool> {
    let differs = |note: BundleNote| !note.adopting && (note.mixed || note.version != bundle.version());
    Ok(bundle.chart.is_some() && recorded(cx, bundle)?.is_none_or(differs))
}

/// The note that the record has, or is to begin with.
pub fn note(cx: &Context, bundle: &Bundle) -> Known<BundleNote> {
    let new = BundleNote { version: bundle.version(), depth: bundle.depth, ..BundleNote::default() };
    let chart = match (recorded(cx, bundle)?, &bundle.chart) {
        (None, Some(chart)) => chart,
        (note, _) => return Ok(note.unwrap_or(new)),
    };
    let (release, lives) = (Release::of(cx, chart.spec.namespace(), bundle.name()), telling_objects(cx, bundle));
    let (release, lives) = (release?, lives?);
    let other = BundleNote { inputs: Some(OTHER_INPUTS.into()), version: None, ..new.clone() };
    if let Some(release) = release.ok().flatten() {
        let is_same = Some(release.version()) == bundle.version() && release.has_values(&cx.filled(&chart.spec.values));
        let note = if is_same { bundle.finished_note(&new) } else { other };
        return Ok(BundleNote { version: Some(release.version()), adopting: true, ..note });
    }
    let there: Vec<_> = lives.iter().filter_map(|(item, live)| Some((*item, (*live)?))).collect();
    let is_of_chart =
        |live: &Value| cx.target.owns_object(live) && live["metadata"]["labels"][PART_LABEL] == bundle.part();
    // A stray object, such as a service account that was made beforehand, is no installation.
    let is_installed =
        there.iter().any(|(item, live)| is_workload(item.target.kind) || (cx.record.is_lost() && is_of_chart(live)))
            || (!there.is_empty() && there.len() == lives.len());
    if !is_installed {
        return Ok(new);
    }
    if there.iter().any(|(_, live)| !cx.target.owns_object(live)) {
        return Ok(BundleNote { version: bundle.version(), adopting: true, ..other });
    }
    let current = all(there.iter().map(|(item, live)| Ok(has_stamp_of(live, &stamped(cx, bundle, item)?.0))))?;
    Ok(if current.contains(&false) { other } else { bundle.finished_note(&new) })
}

/// The chart's objects that would go with it, and so tell whether it is installed, each with what is live.
fn telling_objects<'b, 'a>(cx: &Context<'a>, bundle: &'b Bundle) -> Known<Vec<(&'b Item, Option<&'a Value>)>> {
    let is_own = |item: &&Item| matches!(item.source, Source::Chart) && item.target.kind != ObjectKind::Namespace;
    let readable = bundle.members.iter().filter(is_own).filter(|item| item.is_served);
    let found = all(readable.map(|item| Ok(unless_denied(find(cx, &item.target))?.ok().map(|live| (item, live)))))?;
    let outlives =
        |item: &Item, live: Option<&Value>| is_kept_for_good(item.target.kind, live.unwrap_or(&Value::Null)).is_some();
    Ok(found.into_iter().flatten().filter(|(item, live)| !outlives(item, *live)).collect())
}

/// Whether it is installed and `ignore` names it, so that no change of the file reaches it.
pub fn is_left_alone(cx: &Context, bundle: &Bundle, note: &BundleNote) -> bool {
    note.inputs.is_some() && bundle.address.as_ref().is_some_and(|whole| is_ignored(cx.stack, whole.as_str()))
}
