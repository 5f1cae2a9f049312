//! Importing add-ons, with their roles.

use fitout_spec::{Addon, Identity, Role};

use crate::core::import::own_tags;
use crate::core::{Context, Imported, Known, all};
use crate::kinds::role;
use crate::live;

pub fn import(cx: &Context, into: &mut Imported) -> Known<()> {
    let names = cx.view.addon_names()?;
    for (name, live) in names.iter().zip(all(names.iter().map(|name| cx.view.addon(name)))?) {
        if let Some(live) = live.as_ref().filter(|live| into.is_free(&format!("the add-on {name}"), &live.tags)) {
            import_one(cx, into, name, live)?;
        }
    }
    Ok(())
}

fn import_one(cx: &Context, into: &mut Imported, name: &String, live: &live::Addon) -> Known<()> {
    let have = &live.settings;
    let values =
        have.configuration.as_ref().filter(|_| into.reveal).and_then(|text| serde_saphyr::from_str(&text.0).ok());
    let mut addon = Addon {
        version: have.version.clone(),
        configuration_values: values,
        tags: own_tags(&live.tags),
        ..Addon::default()
    };
    let credentials = match (&have.role_arn, have.pod_identities.values().next()) {
        (Some(arn), None) => Some((arn, Identity::Irsa)),
        (None, Some(arn)) => Some((arn, Identity::PodIdentity)),
        _ => None,
    };
    if let Some(((arn, identity), (namespace, account))) = credentials.zip(addon.service_account(name)) {
        let role = role::import_for_account(cx, into, &format!("{namespace}/{account}"), arn, identity)?;
        addon.role = Some(role.unwrap_or_else(|| Role { arn: Some(arn.clone()), ..Role::default() }));
        addon.identity = Some(identity).filter(|it| *it != Identity::Irsa);
    }
    let withheld = have.configuration.is_some() && addon.configuration_values.is_none();
    if into.add(&format!("the add-on {name}"), |stack| _ = stack.addons.insert(name.clone(), addon)) && withheld {
        into.ignore(
            &super::address(name),
            "configurationValues",
            "it may hold secrets, and only --show-sensitive prints it",
        );
    }
    Ok(())
}
