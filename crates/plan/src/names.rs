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
