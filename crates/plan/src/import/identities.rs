//! Importing add-ons, service accounts and access entries.

use fitout_spec::{AccessEntry, AccessPolicy, Addon, Identity, Role, ServiceAccount};
use serde_json::Value;

use super::{Imported, entry_name, own_tags};
use crate::document::{mentions, normal, statements};
use crate::kinds::role::{IRSA_ANNOTATION, name_in, trust};
use crate::live::{self, ObjectKind};
use crate::marks::Stranger;
use crate::{Context, Known, all};

impl Imported {
    /// The role of the service account `namespace/name`. `None` if it does not trust the account by
    /// name: adoption would then grant a trust that the role's owner never gave.
    fn account_role(&mut self, cx: &Context, account: &str, arn: &str, identity: Identity) -> Known<Option<Role>> {
        let (named, implied) = match identity {
            Identity::Irsa => (trust::subject(account), trust::for_irsa(cx.site, account, trust::DEFAULT_AUDIENCE)?),
            Identity::PodIdentity => (trust::POD_IDENTITY_PRINCIPAL.into(), trust::for_pod_identity()),
        };
        let trusts = |statement: &Value| {
            let here = identity == Identity::PodIdentity || statement["Principal"] == implied["Principal"];
            // A condition on a Pod Identity trust narrows it, and fitout's own statement would undo that.
            let narrowed = identity == Identity::PodIdentity && !statement["Condition"].is_null();
            statement["Effect"] == "Allow" && here && !narrowed && mentions(statement, &named)
        };
        let live = if arn.starts_with(&cx.site.iam_arn("role/")) { cx.view.role(name_in(arn))?.as_ref() } else { None };
        if !live.is_some_and(|live| statements(&normal(&live.trust)).iter().any(trusts)) {
            return Ok(None);
        }
        self.role(cx, arn, &implied).map(Some)
    }

    fn addon(&mut self, cx: &Context, name: &String, live: &live::Addon, reveal: bool) -> Known<()> {
        let have = &live.settings;
        let values =
            have.configuration.as_ref().filter(|_| reveal).and_then(|text| serde_saphyr::from_str(&text.0).ok());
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
            let role = self.account_role(cx, &format!("{namespace}/{account}"), arn, identity)?;
            addon.role = Some(role.unwrap_or_else(|| Role { arn: Some(arn.clone()), ..Role::default() }));
            addon.identity = Some(identity).filter(|it| *it != Identity::Irsa);
        }
        let withheld = have.configuration.is_some() && addon.configuration_values.is_none();
        if self.add(&format!("the add-on {name}"), |stack| _ = stack.addons.insert(name.clone(), addon)) && withheld {
            self.ignore(
                &format!("Addon/{name}"),
                "configurationValues",
                "it may hold secrets, and only --show-sensitive prints it",
            );
        }
        Ok(())
    }

    pub(super) fn addons(&mut self, cx: &Context, reveal: bool) -> Known<()> {
        let names = cx.view.addon_names()?;
        for (name, live) in names.iter().zip(all(names.iter().map(|name| cx.view.addon(name)))?) {
            if let Some(live) = live.as_ref().filter(|live| self.is_free(&format!("the add-on {name}"), &live.tags)) {
                self.addon(cx, name, live, reveal)?;
            }
        }
        Ok(())
    }

    /// The ServiceAccount objects themselves stay with whatever made them.
    pub(super) fn service_accounts(&mut self, cx: &Context) -> Known<()> {
        let (objects, summaries) = (cx.view.objects(ObjectKind::ServiceAccount, ""), cx.view.associations()?);
        let summaries: Vec<_> = summaries.iter().filter(|it| it.owner_arn.is_none()).collect();
        let mut found = Vec::new();
        for (summary, live) in summaries.iter().zip(all(summaries.iter().map(|it| cx.view.association(&it.id)))?) {
            let key = format!("{}/{}", summary.namespace, summary.service_account);
            if let Some(live) =
                live.as_ref().filter(|live| self.is_free(&format!("the service account {key}"), &live.tags))
            {
                found.push((key, live.role_arn.as_str(), Identity::PodIdentity));
            }
        }
        for object in objects? {
            let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
            let key = format!("{}/{}", text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
            let of_addon = |(name, addon): (&String, &Addon)| {
                addon.service_account(name).is_some_and(|(namespace, name)| format!("{namespace}/{name}") == key)
            };
            let Some(arn) = object["metadata"]["annotations"][IRSA_ANNOTATION].as_str() else { continue };
            match Stranger::of_object(object) {
                Stranger::Stack(owner) => {
                    self.skip(format!("the service account {key}"), format!("it belongs to {owner}"))
                }
                _ if self.stack.addons.iter().any(of_addon) => {}
                _ if found.iter().any(|(other, ..)| *other == key) => {
                    self.skip(
                        format!("the IRSA role of {key}"),
                        "the account also has a Pod Identity association, which was taken",
                    );
                }
                _ => found.push((key, arn, Identity::Irsa)),
            }
        }
        all(found.into_iter().map(|(key, arn, identity)| {
            let what = format!("the service account {key}");
            let role = match self.account_role(cx, &key, arn, identity)? {
                None if identity == Identity::Irsa => {
                    self.skip(what, format!("{arn} is not a role of this account that trusts it by name"));
                    return Ok(());
                }
                role => role.unwrap_or_else(|| Role { arn: Some(arn.into()), ..Role::default() }),
            };
            let account = ServiceAccount {
                create: false,
                identity: Some(identity).filter(|it| *it != Identity::Irsa),
                role,
                ..Default::default()
            };
            self.add(&what, |stack| _ = stack.service_accounts.insert(key, account));
            Ok(())
        }))?;
        Ok(())
    }

    pub(super) fn access_entries(&mut self, cx: &Context) -> Known<()> {
        if !cx.site.has_access_entries() {
            return Ok(());
        }
        let read = |principal| {
            let (entry, policies) = (cx.view.access_entry(principal), cx.view.access_policies(principal));
            Ok((principal, entry?, policies?))
        };
        for (principal, live, policies) in all(cx.view.access_entry_principals()?.iter().map(read))? {
            let what = format!("the access entry for {principal}");
            let Some(live) = live.as_ref().filter(|live| self.is_free(&what, &live.tags)) else { continue };
            if live.settings.entry_type != "STANDARD" || principal.contains(":role/aws-service-role/") {
                self.skip(what, "it is for nodes or for an AWS service, and stays with EKS");
                continue;
            }
            let policies = policies
                .iter()
                .map(|(arn, scope)| AccessPolicy { name: name_in(arn).into(), namespaces: scope.clone() });
            let entry = AccessEntry {
                principal_arn: principal.clone(),
                // An ARN is the name that EKS gives by default.
                username: live.settings.username.clone().filter(|name| !name.starts_with("arn:")),
                groups: live.settings.groups.clone(),
                policies: policies.collect(),
                tags: own_tags(&live.tags),
                ..AccessEntry::default()
            };
            let name = entry_name(name_in(principal), |name| self.stack.access_entries.contains_key(name));
            self.add(&what, |stack| _ = stack.access_entries.insert(name, entry));
        }
        Ok(())
    }
}
