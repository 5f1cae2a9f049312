//! What is wrong with a bundle only in the light of the rest of the stack.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Bundle, Item, Member, all_in};
use crate::core::{Address, Builder, Mistake};
use crate::record::Record;
use crate::references::not_in_stack;

/// The position of each of the bundle's objects that the stack already has from elsewhere, and where from. A chart may
/// repeat a CRD, of which the first counts, as it does for helm.
pub fn clashes(builder: &Builder, bundle: &Arc<Bundle>) -> Vec<(usize, String)> {
    let record = Address::from(&Record::target(&builder.stack.name));
    let mut taken = BTreeMap::from([(record, "fitout's record".to_owned())]);
    for earlier in all_in(builder).iter().take_while(|other| !Arc::ptr_eq(other, bundle)) {
        let entry = format!("`{}`", earlier.keys(&[]).join("."));
        taken.extend(earlier.members.iter().map(|item| (item.address(), entry.clone())));
    }
    let mut found = Vec::new();
    for (index, item) in bundle.members.iter().enumerate().filter(|(_, it)| !it.is_crd() || bundle.chart.is_none()) {
        let address = item.address();
        if builder.has(&address) && builder.get::<Member>(&address).is_none() {
            found.push((index, "a workload, a file system or `serviceAccounts`".into()));
        } else if let Some(other) = taken.insert(address, "this entry itself".into()) {
            found.push((index, other));
        }
    }
    found
}

/// Those that the file alone shows. A chart's objects are unknown offline, so a chart reports its own clashes.
pub fn of(builder: &Builder, bundle: &Arc<Bundle>) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for (index, other) in clashes(builder, bundle).into_iter().filter(|_| bundle.chart.is_none()) {
        let target = &bundle.members[index].target;
        let path = match bundle.address {
            Some(_) => bundle.keys(&["objects", &index.to_string()]),
            None => bundle.keys(&[&target.name]),
        };
        mistakes.push(Mistake { path, message: format!("{target} is also made by {other}; keep one") });
    }
    let known = if bundle.depends_on.is_empty() { Vec::new() } else { addresses_known_offline(builder) };
    for address in bundle.depends_on.iter().filter(|address| !known.contains(address)) {
        mistakes.push(Mistake { path: bundle.keys(&["dependsOn", address]), message: not_in_stack(address, &known) });
    }
    mistakes
}

fn addresses_known_offline(builder: &Builder) -> Vec<String> {
    let mut known: Vec<_> = builder.resources.iter().map(|(_, resource)| resource.address()).collect();
    for bundle in all_in(builder) {
        let members = bundle.members.iter().filter(|_| bundle.chart.is_none());
        known.extend(members.map(Item::address).chain(bundle.address.clone()));
    }
    known.iter().map(Address::to_string).collect()
}
