//! What a chart and a set of manifests have in common as wholes: a note in the record, and the health of their parts.

use super::{Bundle, health, standing};
use crate::core::{Assessment, Context, Health, Known, Wait, all};
use crate::record::{BundleNote, NoteUpdate};

/// Says what the record is to hold, and returns the note as it stands.
pub fn keep_note(cx: &Context, bundle: &Bundle, out: &mut Assessment) -> Known<BundleNote> {
    let note = standing::note(cx, bundle)?;
    let finished = if standing::is_left_alone(cx, bundle, &note) { note.clone() } else { bundle.finished_note(&note) };
    out.note_update = Some(NoteUpdate { begun: note.clone(), finished });
    Ok(note)
}

/// That of its worst object.
pub fn health(cx: &Context, bundle: &Bundle) -> Known<Health> {
    let each = all(bundle.members.iter().map(|item| Ok((&item.target, health::of_item(cx, item)?))))?;
    if each.iter().all(|(_, health)| matches!(health, Health::Missing | Health::Unchecked(_)))
        && each.iter().any(|it| it.1 == Health::Missing)
    {
        return Ok(Health::Missing);
    }
    let (mut waits, mut idle) = (Vec::new(), None);
    for (target, health) in each {
        match health {
            Health::Ready | Health::Unchecked(_) => {}
            Health::Missing => return Ok(Health::Failed(format!("{target} does not exist"))),
            Health::Failed(reason) | Health::Degraded(reason) => {
                return Ok(Health::Failed(format!("{target}: {reason}")));
            }
            Health::Idle(reason) => idle = Some(format!("{target}: {reason}")),
            Health::Pending(wait) => waits.push(Wait { reason: format!("{target}: {}", wait.reason), ..wait }),
        }
    }
    Ok(match (waits.first(), idle) {
        (Some(first), _) => Health::Pending(Wait::new(&first.reason, waits.iter().flat_map(|wait| wait.poll.clone()))),
        (None, Some(reason)) => Health::Idle(reason),
        (None, None) => Health::Ready,
    })
}
