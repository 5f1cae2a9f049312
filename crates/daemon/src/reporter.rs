//! Writes what happens to a stack into its status, and logs and announces whatever is news. At rest, nothing is.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use fitout_engine::summary::{ChangeSummary, Condition, ResourceStatus};
use fitout_engine::{Editors, LateEditor, Notice, Notifier, Report, Scope, field_names};
use fitout_plan::{Action, Address, Change, Objection, Pause, Pruning};
use fitout_spec::Escaped;
use jiff::Timestamp;

use crate::events::Flow;
use crate::schedule::{Loop, Schedule};
use crate::status::{Repair, Role, SharedStatus};

const RECENT_REPAIRS: usize = 20;

/// Names fields and never their values, which may be secrets.
pub fn describe(address: &Address, change: &Change, editor: Option<&String>) -> String {
    sentence(address, change.action, change.differences.iter().map(|it| &it.field)) + &edited_by(editor)
}

fn edited_by(editor: Option<&String>) -> String {
    editor.map_or_else(String::new, |editor| format!(", edited by {editor}"))
}

fn sentence<'a>(address: &Address, action: Action, fields: impl Iterator<Item = &'a String>) -> String {
    let (head, fields) = (format!("{} {address}", action.name()), field_names(action, fields));
    if fields.is_empty() { head } else { format!("{head} ({})", fields.join(", ")) }
}

fn summarise(change: &ChangeSummary) -> String {
    sentence(&change.address, change.action, change.differences.iter().map(|it| &it.field))
}

/// Keeps one stack's status up to date, and the log.
pub struct Reporter {
    shown: SharedStatus,
    stack: String,
    notifier: Notifier,
    /// Why each loop's last pass failed, then why the last whole one left the stack's upkeep undone.
    errors: RefCell<[Option<String>; 3]>,
    locked_out: RefCell<bool>,
    /// The resources whose failure has been announced; `None` for the stack's as a whole.
    announced: RefCell<BTreeSet<Option<Address>>>,
}

impl Reporter {
    pub fn new(shown: SharedStatus, notifier: Notifier) -> Self {
        let stack = shown.lock().stack.clone();
        Self {
            shown,
            stack,
            notifier,
            errors: RefCell::default(),
            locked_out: RefCell::default(),
            announced: RefCell::default(),
        }
    }

    /// Only a replica that looks at the stack has anything to say of its resources.
    pub fn role(&self, role: Role, leader: Option<&str>) {
        let mut shown = self.shown.lock();
        if std::mem::replace(&mut shown.role, role) == role {
            return;
        }
        shown.forget_findings();
        self.errors.take();
        self.announced.take();
        shown.error = None;
        match (role, leader) {
            (Role::Leader, _) => tracing::info!(stack = self.stack, "leading"),
            (Role::Observer, _) => tracing::info!(stack = self.stack, "observing: this is a dry run"),
            (_, Some(leader)) => tracing::info!(stack = self.stack, "standing by: {} leads", Escaped(leader)),
            _ => {}
        }
    }

    pub fn disconnected(&self, message: &str) {
        self.role(Role::Connecting, None);
        self.set_error(Loop::Aws as usize, Some(message));
    }

    fn set_error(&self, slot: usize, message: Option<&str>) {
        let mut errors = self.errors.borrow_mut();
        if let Some(message) = message.filter(|message| errors.iter().flatten().all(|known| known != message)) {
            tracing::error!(stack = self.stack, "{}", Escaped(message));
        }
        // Only once a second try has failed too.
        if let Some(message) = message.filter(|_| errors[slot].is_some()) {
            self.announce_failure(None, message);
        }
        errors[slot] = message.map(Into::into);
        let (mut shown, first) = (self.shown.lock(), errors.iter().flatten().next().cloned());
        if shown.error.is_some() && first.is_none() {
            tracing::info!(stack = self.stack, "recovered");
        }
        if first.is_none() {
            self.announced.borrow_mut().remove(&None);
        }
        shown.error = first;
    }

    fn announce_failure(&self, address: Option<&Address>, reason: &str) {
        if self.announced.borrow_mut().insert(address.cloned()) {
            self.notifier.tell(Notice::failed(&self.stack, address, reason));
        }
    }

    fn announce_failures(&self, schedule: &Schedule, resources: &[ResourceStatus]) {
        let is_failing = |it: &ResourceStatus| match it.status {
            Condition::Failed => schedule.fails_again(&it.address),
            status => status == Condition::Contested,
        };
        for failing in resources.iter().filter(|it| is_failing(it)) {
            self.announce_failure(Some(&failing.address), failing.reason.as_deref().unwrap_or(""));
        }
        let is_unwell =
            |address: &Address| resources.iter().any(|it| it.address == *address && it.status != Condition::Synced);
        self.announced.borrow_mut().retain(|address| address.as_ref().is_none_or(is_unwell));
    }

    pub fn has_error(&self) -> bool {
        self.errors.borrow().iter().any(Option::is_some)
    }

    pub fn paced(&self, flow: Flow, interval: Duration) {
        let mut shown = self.shown.lock();
        (shown.events, shown.interval_seconds) = (flow.into(), Some(interval.as_secs()));
    }

    /// `None` if the stack's health could not be read.
    pub fn examined(&self, unhealthy: Option<Vec<ResourceStatus>>) {
        let (mut shown, stack) = (self.shown.lock(), &self.stack);
        shown.healthy = unhealthy.as_ref().map(Vec::is_empty);
        let Some(unhealthy) = unhealthy else { return };
        // What has work left is logged as that.
        let is_synced = |it: &ResourceStatus| {
            shown.resources.iter().any(|known| known.address == it.address && known.status == Condition::Synced)
        };
        let was_so = |it: &ResourceStatus| shown.unhealthy.iter().any(|known| known.address == it.address);
        for now in unhealthy.iter().filter(|it| is_synced(it) && !was_so(it)) {
            let resource = Escaped(now.address.as_str()).to_string();
            tracing::warn!(stack, resource, "unhealthy: {}", Escaped(now.reason.as_deref().unwrap_or("")));
        }
        if unhealthy.is_empty() && !shown.unhealthy.is_empty() {
            tracing::info!(stack, "healthy");
        }
        shown.unhealthy = unhealthy;
    }

    pub fn locked_out(&self) {
        if !self.locked_out.replace(true) {
            tracing::info!(stack = self.stack, "waiting for another writer to release the lock");
        }
    }

    /// `Ok` tells whether every resource that the pass covered is sound.
    pub fn passed(&self, in_loop: Loop, scope: &Scope, result: Result<bool, &str>) {
        self.locked_out.replace(false);
        self.set_error(in_loop as usize, result.err());
        let (mut shown, ok) = (self.shown.lock(), result == Ok(true));
        *shown.counts.passes.entry((in_loop, ok)).or_default() += 1;
        if *scope == Scope::Whole {
            shown.last_pass = Some(Timestamp::now());
            if ok {
                shown.last_success = shown.last_pass;
            }
        }
    }

    pub fn drifted(&self, addresses: &[Address]) {
        let mut shown = self.shown.lock();
        for address in addresses {
            *shown.counts.drift.entry(address.kind_name()).or_default() += 1;
        }
    }

    pub fn repaired(&self, report: &Report, editors: &Editors) {
        let mut shown = self.shown.lock();
        for outcome in &report.outcomes {
            let address = &outcome.address;
            for change in &outcome.made {
                let resource = Escaped(address.as_str()).to_string();
                let editor = editors.get(address);
                let what = describe(address, change, editor);
                match editor {
                    Some(_) => tracing::warn!(stack = self.stack, resource, "repaired: {}", Escaped(&what)),
                    None => tracing::info!(stack = self.stack, resource, "repaired: {}", Escaped(&what)),
                }
                *shown.counts.repairs.entry(address.kind_name()).or_default() += 1;
                let change =
                    ChangeSummary { edited_by: editor.cloned(), ..ChangeSummary::new(address, change, None, false) };
                self.notifier.tell(Notice::repaired(&self.stack, &change));
                shown.repairs.push_front(Repair { time: report.ended, change });
                shown.repairs.truncate(RECENT_REPAIRS);
            }
        }
    }

    pub fn late_editor(&self, editor: &LateEditor) {
        let (mut shown, resource) = (self.shown.lock(), Escaped(editor.address.as_str()).to_string());
        let is_it = |it: &&mut Repair| it.change.address == editor.address && it.time == editor.repaired;
        let log = |what: String| {
            tracing::warn!(stack = self.stack, resource, "an event came after its repair: {}", Escaped(&what));
        };
        let repairs: Vec<_> = shown.repairs.iter_mut().filter(is_it).collect();
        // Newer repairs have taken its place.
        if repairs.is_empty() {
            log(format!("{}{}", editor.address, edited_by(Some(&editor.name))));
        }
        for Repair { change, .. } in repairs {
            if let Some(editors) = editor.added_to(change.edited_by.as_deref()) {
                change.edited_by = Some(editors);
                self.notifier.tell(Notice::repaired(&self.stack, change));
                log(summarise(change) + &edited_by(change.edited_by.as_ref()));
            }
        }
    }

    pub fn publish(&self, schedule: &Schedule, report: &Report, scope: &Scope) {
        let (resources, held, drift) = (schedule.statuses(), schedule.held(), schedule.drift());
        if *scope == Scope::Whole {
            let unpruned = match &report.after.pruning {
                Pruning::Incomplete(cause) => {
                    Some(format!("nothing is pruned, as the inventory is incomplete: {cause}"))
                }
                _ => None,
            };
            let upkeep = report.record_fault.as_ref().map(ToString::to_string).or(unpruned);
            self.set_error(Loop::ALL.len(), upkeep.as_deref());
        }
        self.log_new_statuses(&resources);
        self.announce_failures(schedule, &resources);
        self.log_new_changes(&held, &drift);
        let mut shown = self.shown.lock();
        (shown.resources, shown.held, shown.drift) = (resources, held, drift);
    }

    fn log_new_statuses(&self, resources: &[ResourceStatus]) {
        let (shown, stack) = (self.shown.lock(), &self.stack);
        for now in resources.iter().filter(|it| !shown.resources.contains(it)) {
            let before = shown.resources.iter().find(|it| it.address == now.address).map(|it| it.status);
            let (resource, reason) =
                (Escaped(now.address.as_str()).to_string(), Escaped(now.reason.as_deref().unwrap_or("")));
            match (now.status, before) {
                (Condition::Failed, _) => tracing::error!(stack, resource, "failed: {reason}"),
                (Condition::Contested | Condition::Blocked | Condition::Deferred, _) => {
                    tracing::warn!(stack, resource, "{}: {reason}", now.status)
                }
                (Condition::Pending | Condition::Started, None | Some(Condition::Synced)) => {
                    tracing::info!(stack, resource, "waiting: {reason}")
                }
                (Condition::Synced, Some(_)) => tracing::info!(stack, resource, "in sync"),
                _ => {}
            }
        }
    }

    fn log_new_changes(&self, held: &[ChangeSummary], drift: &[ChangeSummary]) {
        let (shown, stack) = (self.shown.lock(), &self.stack);
        let is_new = |change: &ChangeSummary, known: &[ChangeSummary]| {
            known.iter().all(|it| (summarise(it), &it.reason) != (summarise(change), &change.reason))
        };
        for change in held.iter().filter(|it| is_new(it, &shown.held)) {
            let (resource, reason) =
                (Escaped(change.address.as_str()).to_string(), change.reason.as_deref().unwrap_or(""));
            let impact = change.impact.name();
            tracing::warn!(
                stack,
                resource,
                impact,
                "held: {}: {}",
                Escaped(&(summarise(change) + &edited_by(change.edited_by.as_ref()))),
                Escaped(reason)
            );
            // A reason may count down. And a replica that only reports holds everything, for that one reason.
            if shown.report_only.is_none() && shown.held.iter().all(|known| summarise(known) != summarise(change)) {
                self.notifier.tell(Notice::held(stack, change));
            }
        }
        for change in drift.iter().filter(|it| shown.role == Role::Observer && is_new(it, &shown.drift)) {
            let resource = Escaped(change.address.as_str()).to_string();
            let what = summarise(change) + &edited_by(change.edited_by.as_ref());
            tracing::warn!(stack, resource, "would repair: {}", Escaped(&what));
        }
    }

    /// Shows where the resources stand while a slow pass is still at work.
    pub fn publish_meanwhile(&self, schedule: &Schedule) {
        self.shown.lock().resources = schedule.statuses();
    }

    pub fn restrained(&self, pauses: &[Pause], objection: Option<&Objection>) {
        let report_only = objection.map(Objection::to_string);
        let (mut shown, stack) = (self.shown.lock(), &self.stack);
        if let Some(reason) = report_only.as_ref().filter(|_| report_only != shown.report_only) {
            tracing::warn!(stack, "only reporting: {}", Escaped(reason));
            self.notifier.tell(Notice::report_only(stack, reason));
        }
        for pause in pauses.iter().filter(|it| !shown.pauses.contains(it)) {
            let what = pause.resource.as_deref().unwrap_or("the stack");
            tracing::info!(stack, "{}", Escaped(&format!("{what} is {pause}")));
        }
        (shown.report_only, shown.pauses) = (report_only, pauses.into());
    }
}
