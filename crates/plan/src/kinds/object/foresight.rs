//! Looks up what an object names in AWS. Kubernetes takes the object either way, so a finding is a warning.

use super::Object;
use crate::core::{Assessment, Context, Foresight, Known};
use crate::kinds::kms_key;
use crate::kube::ObjectKind;

impl Object {
    /// Call it once the object's changes are noted.
    pub(super) fn foresee(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        // The daemon's Kubernetes loop makes no call to AWS.
        if !cx.is_preview() || out.changes.is_empty() {
            return Ok(());
        }
        let mut ahead = Foresight::default();
        if let Some(key) = self.manifest["parameters"]["kmsKeyId"].as_str() {
            kms_key::check_usable(cx, key, &mut ahead)?;
        }
        for (_, input) in self.inputs.iter().filter(|_| self.target.kind == ObjectKind::ServiceAccount) {
            input.foresee(cx, &mut ahead)?;
        }
        ahead.only_warns(out);
        Ok(())
    }
}
