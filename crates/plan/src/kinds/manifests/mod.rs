//! An entry of `manifests` as a whole, for `dependsOn`, `ignore` and `pause` to name. [`super::bundle`] has its objects.

use std::sync::Arc;

use super::bundle::{self, Bundle, Wiring, whole};
use crate::KindId;
use crate::core::{Address, Assessment, Builder, Context, Edge, Fault, Health, Kind, Known, Resource, Section};

pub(super) const KIND: Kind = Kind {
    service: None,
    declare,
    // It is nothing but its objects, which are surveyed and removed as such.
    survey: |_| Ok(Vec::new()),
    remove: |_, _, _, _| Ok(()),
    // `fitout rbac` prints its rights.
    rights: |_| {},
    // Nothing in a cluster tells which objects are a set.
    import: |_, _| Ok(()),
    // Each object lists itself.
    holdings: |_, _, _| Ok(()),
};

struct Manifests {
    bundle: Arc<Bundle>,
    after: Vec<Edge>,
}

fn declare(builder: &mut Builder) {
    let wiring = Wiring::new(builder);
    for bundle in bundle::all_in(builder).iter().filter(|it| it.is(KindId::Manifests)) {
        let after = bundle::edges_of_whole(builder, &wiring, bundle);
        builder.add(Section::Bundles, Manifests { bundle: bundle.clone(), after });
    }
}

impl Resource for Manifests {
    fn address(&self) -> Address {
        Address::new(KindId::Manifests, self.bundle.name())
    }

    fn needs(&self) -> Vec<Edge> {
        self.after.clone()
    }

    fn rests_on_cluster(&self) -> bool {
        true
    }

    fn failure(&self) -> Option<Fault> {
        self.bundle.failure.clone()
    }

    fn assess(&self, cx: &Context, out: &mut Assessment) -> Known<()> {
        self.failure().map_or(Ok(()), Err)?;
        whole::keep_note(cx, &self.bundle, out).map(drop)
    }

    fn health(&self, cx: &Context) -> Known<Health> {
        self.failure().map_or(Ok(()), Err)?;
        whole::health(cx, &self.bundle)
    }
}
