//! What one pass takes as given: the stack, where it lives, its record and its graph.

use std::collections::BTreeMap;
use std::sync::Arc;

use fitout_spec::Stack;
use jiff::Timestamp;

use crate::change::{Action, Assessment, Health};
use crate::fault::{Fault, FaultKind};
use crate::graph::{Circumstances, Graph, account_slots, ignored_fields};
use crate::kinds::object;
use crate::marks;
use crate::op::{Op, Receipt};
use crate::record::{Record, VERSION, numbers};
use crate::resource::{Context, Intent, Resource};
use crate::site::Site;
use crate::view::{Known, Unknown, View, all, refuse};

pub struct Basis {
    pub stack: Arc<Stack>,
    /// Of the stack file.
    pub digest: String,
    pub intent: Intent,
    pub site: Site,
    pub record: Record,
    /// An unattended writer's command and AWS identity. It is looked up only when its file is not the current one.
    pub(crate) writer: Option<String>,
    /// Why the record could not be read, in a run that goes on without the cluster.
    pub(crate) outage: Option<Fault>,
    /// Empty for `destroy`, which makes everything an orphan.
    pub graph: Graph,
    pub(crate) circumstances: Circumstances,
}

/// Where a resource stands within a pass.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    pub now: Timestamp,
    pub done: &'a [(Op, Receipt)],
    pub executing: bool,
}

impl Moment<'_> {
    pub fn planning(now: Timestamp) -> Self {
        Self { now, done: &[], executing: false }
    }
}

/// Whether `ignore` names the whole resource.
pub(crate) fn is_ignored(stack: &Stack, address: &str) -> bool {
    stack.ignore.iter().any(|ignore| ignore.resource == address && ignore.fields.is_empty())
}

/// `None` if AWS does not say, in which case the writer brings no file back.
fn writer(intent: &Intent, view: &View) -> Known<Option<String>> {
    let arn = match view.caller() {
        Err(Unknown::Failed(_)) => return Ok(None),
        caller => &caller?.arn,
    };
    // A role's session has another name each time.
    let role = arn.rsplit_once('/').filter(|(role, _)| role.contains(":assumed-role/")).map(|(role, _)| role);
    Ok(Some(format!("`fitout {}` as {}", intent.command, role.unwrap_or(arn))))
}

impl Basis {
    pub fn establish(stack: &Arc<Stack>, digest: &str, intent: &Intent, view: &View, now: Timestamp) -> Known<Self> {
        let site = Site::find(stack, view, intent.destroy.is_some())?;
        let (record, outage) = match Record::read(&site, view) {
            Err(Unknown::Failed(fault)) if intent.cluster_optional && fault.kind != FaultKind::Invalid => {
                (Record::default(), Some(fault))
            }
            record => (record?, None),
        };
        let mut default_images = fitout_workloads::default_images();
        if intent.unattended {
            default_images.extend(record.state.iter().flat_map(|state| state.default_images.clone()));
        }
        let brings_file = record.state.as_ref().is_some_and(|state| state.current != [digest]);
        let writer = if intent.unattended && brings_file { writer(intent, view)? } else { None };
        let (stack, digest, intent) = (stack.clone(), digest.to_owned(), intent.clone());
        let mut basis = Self {
            stack,
            digest,
            intent,
            site,
            record,
            writer,
            outage,
            graph: Graph::default(),
            circumstances: Circumstances::default(),
        };
        if basis.intent.destroy.is_none() {
            basis.circumstances = Circumstances {
                kubernetes_minor: numbers(&basis.site.live_cluster()?.version).get(1).map(|minor| *minor as u32),
                default_images,
                kept_accounts: basis.kept_accounts(&basis.context(view, Moment::planning(now)))?,
            };
            basis.graph = Graph::compile(&basis.stack, &basis.circumstances)
                .or_else(|mistakes| refuse(mistakes.iter().map(|it| &*it.message).collect::<Vec<_>>().join("; ")))?;
        }
        Ok(basis)
    }

    /// An adopted workload keeps its service account unless the file names one. The name is noted on
    /// the workload, so that a later hand edit is still drift, and in the record, in case the workload is deleted.
    fn kept_accounts(&self, cx: &Context) -> Known<BTreeMap<String, String>> {
        if self.outage.is_some() {
            return Ok(BTreeMap::new());
        }
        let mut stack = Stack::clone(&self.stack);
        let kept = account_slots(&mut stack).into_iter().map(|(workload, _)| {
            let address = workload.to_string();
            let remembered =
                self.record.state.as_ref().and_then(|state| state.kept_accounts.get(&address)).map(String::as_str);
            let name = match object::find(cx, &workload)? {
                Some(live) if cx.site.owns_object(live) => {
                    remembered.or(live["metadata"]["annotations"][marks::KEPT_ACCOUNT].as_str())
                }
                Some(live) if cx.intent.adopt => {
                    live["spec"]["template"]["spec"]["serviceAccountName"].as_str().filter(|it| *it != "default")
                }
                _ => remembered,
            };
            Ok(name.map(|name| (address, name.to_owned())))
        });
        Ok(all(kept)?.into_iter().flatten().collect())
    }

    /// Whether there is a cluster to keep the record in, and it answers.
    pub fn has_record(&self) -> bool {
        self.site.cluster.is_some() && self.outage.is_none()
    }

    /// Whether this writer may bring its superseded file back: it superseded the file itself, or is a leader whose
    /// file has just changed from the current one. Neither holds once another file has become current mid-pass.
    pub(crate) fn may_restore(&self, record: &Record) -> bool {
        let own_doing = self.writer.is_some() && record.writers.superseded_by.get(&self.digest) == self.writer.as_ref();
        let current = record.current_file().filter(|current| self.record.current_file() == Some(current));
        current.is_some_and(|current| own_doing || self.intent.changed_from.contains(current))
    }

    /// The record as it was last read, which may be later than the pass began.
    pub fn current_record(&self, view: &View) -> Known<Record> {
        if self.has_record() { Record::read(&self.site, view) } else { Ok(Record::default()) }
    }

    pub fn context<'a>(&'a self, view: &'a View<'a>, moment: Moment<'a>) -> Context<'a> {
        Context {
            view,
            stack: &self.stack,
            site: &self.site,
            intent: &self.intent,
            record: &self.record,
            now: moment.now,
            done: moment.done,
            executing: moment.executing,
            new_release: self.is_new_release(),
            file_is_applied: (self.record.state.as_ref()).is_some_and(|state| {
                !state.rebuilt && !self.record.writers.brought && state.current.first() == Some(&self.digest)
            }),
        }
    }

    /// Another release of fitout set the stack up, and the file is one that has been used before.
    pub(crate) fn is_new_release(&self) -> bool {
        let state = self.record.state.as_ref();
        state.is_some_and(|state| state.defaults_from != VERSION && state.current.contains(&self.digest))
    }

    /// Whether `ignore` names the whole resource.
    pub fn is_ignored(&self, address: &str) -> bool {
        is_ignored(&self.stack, address)
    }

    pub fn assess(&self, resource: &dyn Resource, view: &View, moment: Moment) -> Known<Assessment> {
        let address = resource.address();
        // Only the cluster knows which service account an adopted driver runs as.
        let of_driver = ["IamRole/ebs-csi", "IamRole/efs-csi"].contains(&&*address)
            || address.starts_with("PodIdentityAssociation/");
        if let Some(fault) = self.outage.as_ref().filter(|_| of_driver) {
            return Err(fault.clone().into());
        }
        let mut out = Assessment { ignored: ignored_fields(&self.stack, &address), ..Assessment::default() };
        resource.assess(&self.context(view, moment), &mut out)?;
        // An ignored resource is still made, and made whole.
        let unfinished = !moment.done.is_empty()
            || self.record.state.as_ref().is_some_and(|state| state.unfinished.contains(&address));
        if self.is_ignored(&address) && !unfinished && !out.conflict && self.intent.destroy.is_none() {
            if self.graph.get(&address).is_none() && !out.is_settled() {
                out.retained = Some("`ignore` names it".into());
            }
            out.changes.retain(|change| change.action == Action::Create);
            out.refusals.clear();
        }
        Ok(out)
    }

    pub fn health(&self, resource: &dyn Resource, view: &View, moment: Moment) -> Known<Health> {
        resource.health(&self.context(view, moment))
    }
}
