//! The reads and writes of add-ons.

use super::live::*;
use crate::core::{TagEdit, Tags, aws_reads, writes};
use crate::live::Update;

aws_reads! {
    /// Of every add-on in the cluster.
    Names addon_names() -> Vec<String>;
    /// The one of this name.
    Named addon(name) -> Option<Addon>;
    /// Its updates, newest first.
    Updates addon_updates(name) -> Vec<Update>;
    /// One of its updates.
    Update addon_update(name, id) -> Update;
    /// What EKS offers of it for a Kubernetes version.
    Versions addon_versions(name, kubernetes) -> Vec<AddonVersion>;
    /// The service accounts to which this version can give a role through Pod Identity.
    Accounts pod_identity_accounts(name, version) -> Vec<String>;
}

writes! {
    /// Installs one. With `overwrite`, it takes over a self-managed install.
    Create { name: String, settings: AddonSettings, overwrite: bool, tags: Tags }
        touches [Topics::Named.of(name), Topics::Updates.of(name), Topics::Names.all()];
    /// Starts an update, which overwrites conflicting edits.
    Update { name: String, settings: AddonSettings, had_associations: bool }
        touches [Topics::Named.of(name), Topics::Updates.of(name)];
    /// Changes its tags.
    Retag { name: String, arn: String, edit: TagEdit } touches [Topics::Named.of(name)];
    /// Deletes one. With `preserve`, the software stays in the cluster.
    Delete { name: String, preserve: bool }
        touches [Topics::Named.of(name), Topics::Updates.of(name), Topics::Names.all()];
}
