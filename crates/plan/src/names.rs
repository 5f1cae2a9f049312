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
fn with_hash(readable: &str, identity: &[&str], digits: usize, limit: usize) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' };
    let readable: String = readable.chars().map(safe).take(limit - digits - 1).collect();
    format!("{}-{}", readable.trim_end_matches('-'), hash(identity, digits))
}

/// The names of one stack's resources.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub region: &'a str,
    pub cluster: &'a str,
    pub stack: &'a str,
}

impl Names<'_> {
    fn derive(self, readable: &str, key: &str, limit: usize) -> String {
        with_hash(readable, &[self.region, self.cluster, self.stack, key], 8, limit)
    }

    pub fn role(self, key: &str) -> String {
        self.derive(&format!("fitout-{}-{}-{}-{key}", self.cluster, self.region, self.stack), key, 64)
    }

    /// The IAM path under which all of the cluster's stacks keep their roles.
    pub fn cluster_path(self) -> String {
        format!("/fitout/{}/{}/", self.region, self.cluster)
    }

    pub fn role_path(self) -> String {
        format!("{}{}/", self.cluster_path(), self.stack)
    }

    /// Lower case, because EC2 ignores case in these names while its filters do not.
    pub fn security_group(self, file_system: &str) -> String {
        self.derive(&format!("fitout-{}-{}-efs-{file_system}", self.cluster, self.stack), file_system, 255)
            .to_lowercase()
    }

    pub fn file_system(self, name: &str) -> String {
        format!("{}-{}-{name}", self.cluster, self.stack)
    }

    /// `attempt` moves past a token that a renamed resource still holds.
    pub fn token(self, key: &str, attempt: usize) -> String {
        format!("fitout-{}", hash(&[self.region, self.cluster, self.stack, key, &attempt.to_string()], 32))
    }

    /// One generation of a node group: `fixed` is what EKS cannot change, as typed. `attempt` moves
    /// past a name that an earlier generation still holds.
    pub fn node_group(self, name: &str, fixed: &str, attempt: usize) -> String {
        with_hash(name, &[self.stack, name, fixed, &attempt.to_string()], 6, 63)
    }

    /// Leaves the stack out, so that a renamed stack finds the template of each generation.
    pub fn launch_template(self, generation: &str) -> String {
        with_hash(&format!("fitout-{}-{generation}", self.cluster), &[self.cluster, generation], 8, 128)
    }
}

pub fn record(stack: &str) -> String {
    format!("fitout-stack-{stack}")
}

/// The Lease that any writer holds while it writes.
pub fn write_lock(stack: &str) -> String {
    format!("fitout-lock-{stack}")
}

/// The Lease that picks the active one among a daemon's replicas.
pub fn leader_lease(stack: &str) -> String {
    format!("fitout-leader-{stack}")
}
