//! The stack's queues, and the KMS key that an adopted one came with.

use crate::core::{Context, Holdings, Known, Relation, ThingType, all};
use crate::kinds::tagged::Named;
use crate::live::{Queue, QueueEncryption};

pub fn holdings(cx: &Context, names: &[&str], out: &mut Holdings) -> Known<()> {
    for live in all(names.iter().map(|name| Queue::read(cx, name)))?.into_iter().flatten() {
        out.add(Relation::Owns, ThingType::Queue, cx.queue_arn(&live.name));
        if let QueueEncryption::Kms(key) = &live.encryption {
            out.add(Relation::RestsOn, ThingType::KmsKey, key);
        }
    }
    Ok(())
}
