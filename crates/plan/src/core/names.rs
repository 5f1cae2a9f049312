//! The rules that derive names. They are a stored format: a change here would orphan live resources.

use sha2::{Digest, Sha256};

/// The first `digits` hex digits of the SHA-256 of the parts, each ended by a NUL.
pub fn hash(parts: &[&str], digits: usize) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    hex::encode(hasher.finalize())[..digits].to_owned()
}

/// `readable`, cut to fit `limit` if need be, then a hash of `identity`. The hash is always there,
/// because joining names with hyphens is ambiguous and AWS ignores case in most names.
pub(crate) fn with_hash(readable: &str, identity: &[&str], digits: usize, limit: usize) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    let readable: String = readable.chars().map(safe).take(limit - digits - 1).collect();
    format!("{}-{}", readable.trim_end_matches('-'), hash(identity, digits))
}

/// The names of one stack's resources. Each kind adds the methods for its own.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    /// Keeps IAM's names apart, as those are global.
    pub region: &'a str,
    /// The cluster's name.
    pub cluster: &'a str,
    /// The stack's name.
    pub stack: &'a str,
}

impl Names<'_> {
    /// A name of at most `limit` characters that stays the same for this key in this stack.
    pub(crate) fn derive(self, readable: &str, key: &str, limit: usize) -> String {
        with_hash(readable, &[self.region, self.cluster, self.stack, key], 8, limit)
    }

    /// `attempt` moves past a token that a renamed resource still holds.
    pub fn token(self, key: &str, attempt: usize) -> String {
        format!("fitout-{}", hash(&[self.region, self.cluster, self.stack, key, &attempt.to_string()], 32))
    }
}

/// The ConfigMap that holds the record.
pub fn record(stack: &str) -> String {
    format!("fitout-stack-{stack}")
}

/// The ConfigMap that holds the history.
pub fn history(stack: &str) -> String {
    format!("fitout-history-{stack}")
}

/// The Lease that any writer holds while it writes.
pub fn write_lock(stack: &str) -> String {
    format!("fitout-lock-{stack}")
}

/// The Lease that picks the active one among a daemon's replicas.
pub fn leader_lease(stack: &str) -> String {
    format!("fitout-leader-{stack}")
}
