//! EFS file systems. They hold data, so nothing here ever replaces one.

mod calls;
mod holdings;
mod import;
pub mod live;
mod removal;
mod resource;

use std::collections::BTreeSet;

pub use calls::{Answer, Read, Topics, Write};
use fitout_spec::Arn;
pub(crate) use import::edit_imported;
pub(crate) use removal::{entry_name, find, is_unmounted};
pub(crate) use resource::FileSystem;
use serde_json::json;

use crate::core::names::Names;
use crate::core::rights::{CREATE_MARKED, MARK_UNMARKED, MARKED, READ, Sid};
use crate::core::{Kind, Rights};

/// The prefix of EFS's actions in IAM.
pub(crate) const EFS: &str = "elasticfilesystem";
/// Writes to the parts of a file system that has no marks, as the file only borrows it.
pub(crate) const BORROWED: Sid = Sid { position: 90, name: "BorrowedFileSystems" };
const ENCRYPT: Sid = Sid { position: 150, name: "EncryptFileSystems" };

pub(super) const KIND: Kind = Kind {
    service: Some("elasticfilesystem"),
    declare: resource::declare,
    survey: removal::survey,
    remove: removal::remove,
    rights,
    import: import::import,
    holdings: holdings::holdings,
};

fn rights(rights: &mut Rights) {
    let (stack, scope) = (rights.stack, rights.scope);
    let entries = || stack.file_systems.values();
    let owns_any = entries().any(|spec| spec.id.is_none());
    rights.at(READ).allow(EFS, "DescribeFileSystems").on([scope.regional(EFS, "*")]);
    rights
        .at(MARKED)
        .allow(EFS, "DeleteFileSystem")
        .shorten_to("elasticfilesystem:*FileSystem elasticfilesystem:*Policy");
    if owns_any {
        rights.at(READ).allow(EFS, "DescribeBackupPolicy DescribeFileSystemPolicy DescribeLifecycleConfiguration");
        rights
            .at(MARKED)
            .allow(EFS, "DeleteFileSystemPolicy PutBackupPolicy PutLifecycleConfiguration UpdateFileSystem");
        rights.at(CREATE_MARKED).allow(EFS, "CreateFileSystem");
        rights.at(MARK_UNMARKED).allow(EFS, "TagResource").on([scope.regional(EFS, "*")]);
        rights.allow_service_linked_role("backup");
    }
    // One that is retained has to follow the stack to its new name.
    if owns_any || stack.former_name.is_some() {
        rights.at(MARKED).allow(EFS, "TagResource UntagResource");
    }
    if entries().any(|spec| spec.require_tls || spec.policy.is_some()) {
        rights.at(MARKED).allow(EFS, "PutFileSystemPolicy");
    }

    let borrowed: BTreeSet<_> = entries().filter_map(|spec| spec.id.as_deref()).collect();
    let borrowed = scope.list(borrowed.into_iter()).into_iter();
    rights.at(BORROWED).on(borrowed.map(|id| scope.regional(EFS, &format!("file-system/{id}"))));

    // A policy cannot name a key by its alias.
    let keys: BTreeSet<_> = entries().filter_map(|spec| spec.kms_key.as_deref()).collect();
    let ids = scope.list(keys.into_iter().map(|key| if key.contains("alias/") { "*" } else { Arn::name_in(key) }));
    rights
        .at(ENCRYPT)
        .allow("kms", "CreateGrant Decrypt DescribeKey GenerateDataKeyWithoutPlaintext")
        .on(ids.iter().map(|id| scope.any_owner("kms", &format!("key/{id}"))))
        .when(json!({ "StringLike": { "kms:ViaService": "elasticfilesystem.*" } }));
}

/// Derived names are a stored format.
impl Names<'_> {
    /// For the `Name` tag.
    pub fn file_system(self, name: &str) -> String {
        format!("{}-{}-{name}", self.cluster, self.stack)
    }
}
