//! Writes what happens to a stack on its card, and logs whatever is news. At rest, nothing is.

use std::cell::RefCell;

use fitout_engine::{Report, Scope};
use fitout_plan::{Action, Change, Pause, Pruning};
use fitout_spec::Escaped;
use jiff::Timestamp;

use crate::board::{Card, Repair, Role};
use crate::ledger::{Lane, Ledger};
use fitout_engine::summary::ChangeSummary;

const RECENT_REPAIRS: usize = 20;
const FIELDS_NAMED: usize = 5;

/// Names fields and never their values, which may be secrets.
pub fn describe(address: &str, change: &Change) -> String {
    sentence(address, change.action, change.differences.iter().map(|it| &*it.field).collect())
}

fn sentence(address: &str, action: Action, fields: Vec<&str>) -> String {
    let head = format!("{} {address}", action.name());
    if fields.is_empty() || matches!(action, Action::Create | Action::Delete) {
        return head;
    }
    let more = if fields.len() > FIELDS_NAMED { ", ..." } else { "" };
    format!("{head} ({}{more})", fields[..fields.len().min(FIELDS_NAMED)].join(", "))
}

fn summarise(change: &ChangeSummary) -> String {
    sentence(&change.address, change.action, change.differences.iter().map(|it| &*it.field).collect())
}

fn kind(address: &str) -> String {
    address.split('/').next().unwrap_or_default().into()
}

pub struct Journal {
    card: Card,
    stack: String,
    /// Why each lane's last pass failed, then why the last whole one left the stack's upkeep undone.
    errors: RefCell<[Option<String>; 3]>,
    locked_out: RefCell<bool>,
}

impl Journal {
    pub fn new(card: Card) -> Self {
        let stack = card.lock().stack.clone();
        Self { card, stack, errors: RefCell::default(), locked_out: RefCell::default() }
    }

    /// Only a replica that looks at the stack has anything to say of its resources.
    pub fn role(&self, role: Role, leader: Option<&str>) {
        let mut card = self.card.lock();
        if std::mem::replace(&mut card.role, role) == role {
            return;
        }
        card.forget_findings();
        self.errors.take();
        card.error = None;
        match (role, leader) {
            (Role::Leader, _) => tracing::info!(stack = self.stack, "leading"),
            (Role::Observer, _) => tracing::info!(stack = self.stack, "observing: this is a dry run"),
            (_, Some(leader)) => tracing::info!(stack = self.stack, "standing by: {} leads", Escaped(leader)),
            _ => {}
        }
    }

    pub fn disconnected(&self, message: &str) {
        self.role(Role::Connecting, None);
        self.set_error(Lane::Aws as usize, Some(message));
    }

    fn set_error(&self, slot: usize, message: Option<&str>) {
        let mut errors = self.errors.borrow_mut();
        if let Some(message) = message.filter(|message| errors.iter().flatten().all(|known| known != message)) {
            tracing::error!(stack = self.stack, "{}", Escaped(message));
        }
        errors[slot] = message.map(Into::into);
        let (mut card, first) = (self.card.lock(), errors.iter().flatten().next().cloned());
        if card.error.is_some() && first.is_none() {
            tracing::info!(stack = self.stack, "recovered");
        }
        card.error = first;
    }

    pub fn locked_out(&self) {
        if !self.locked_out.replace(true) {
            tracing::info!(stack = self.stack, "waiting for another writer to release the lock");
        }
    }

    /// `Ok` tells whether every resource that the pass covered is sound.
    pub fn passed(&self, lane: Lane, scope: &Scope, result: Result<bool, &str>) {
        self.locked_out.replace(false);
        self.set_error(lane as usize, result.err());
        let (mut card, ok) = (self.card.lock(), result == Ok(true));
        *card.counts.passes.entry((lane, ok)).or_default() += 1;
        if *scope == Scope::Whole {
            card.last_pass = Some(Timestamp::now());
            if ok {
                card.last_success = card.last_pass;
            }
        }
    }

    pub fn drifted(&self, addresses: &[String]) {
        let mut card = self.card.lock();
        for address in addresses {
            *card.counts.drift.entry(kind(address)).or_default() += 1;
        }
    }

    pub fn repaired(&self, report: &Report) {
        let mut card = self.card.lock();
        for outcome in &report.outcomes {
            let address = &outcome.address;
            for change in &outcome.made {
                let resource = Escaped(address).to_string();
                tracing::info!(stack = self.stack, resource, "repaired: {}", Escaped(&describe(address, change)));
                *card.counts.repairs.entry(kind(address)).or_default() += 1;
                let change = ChangeSummary::new(address, change, None, false);
                card.repairs.push_front(Repair { time: Timestamp::now(), change });
                card.repairs.truncate(RECENT_REPAIRS);
            }
        }
    }

    pub fn publish(&self, ledger: &Ledger, report: &Report, scope: &Scope) {
        let (plan, stack) = (&report.after, &self.stack);
        let (resources, held, drift) = (ledger.standings(), ledger.held(), ledger.drift());
        if *scope == Scope::Whole {
            let unpruned = match &plan.pruning {
                Pruning::Incomplete(cause) => {
                    Some(format!("nothing is pruned, as the inventory is incomplete: {cause}"))
                }
                _ => None,
            };
            let upkeep = report.record_fault.as_ref().map(ToString::to_string).or(unpruned);
            self.set_error(Lane::ALL.len(), upkeep.as_deref());
        }
        let mut card = self.card.lock();
        for now in resources.iter().filter(|it| !card.resources.contains(it)) {
            let before = card.resources.iter().find(|it| it.address == now.address).map(|it| it.status);
            let (resource, reason) = (Escaped(&now.address).to_string(), Escaped(now.reason.as_deref().unwrap_or("")));
            match (now.status, before) {
                ("failed", _) => tracing::error!(stack, resource, "failed: {reason}"),
                ("contested" | "blocked" | "deferred", _) => {
                    tracing::warn!(stack, resource, "{}: {reason}", now.status)
                }
                ("pending" | "started", None | Some("synced")) => tracing::info!(stack, resource, "waiting: {reason}"),
                ("synced", Some(_)) => tracing::info!(stack, resource, "in sync"),
                _ => {}
            }
        }
        let is_new = |change: &ChangeSummary, known: &[ChangeSummary]| {
            known.iter().all(|it| (summarise(it), &it.reason) != (summarise(change), &change.reason))
        };
        for change in held.iter().filter(|it| is_new(it, &card.held)) {
            let (resource, reason) = (Escaped(&change.address).to_string(), change.reason.as_deref().unwrap_or(""));
            let impact = change.impact.name();
            tracing::warn!(stack, resource, impact, "held: {}: {}", Escaped(&summarise(change)), Escaped(reason));
        }
        for change in drift.iter().filter(|it| card.role == Role::Observer && is_new(it, &card.drift)) {
            let resource = Escaped(&change.address).to_string();
            tracing::warn!(stack, resource, "would repair: {}", Escaped(&summarise(change)));
        }
        (card.resources, card.held, card.drift) = (resources, held, drift);
    }

    /// Shows where the resources stand while a slow pass is still at work.
    pub fn publish_meanwhile(&self, ledger: &Ledger) {
        self.card.lock().resources = ledger.standings();
    }

    pub fn restrained(&self, pauses: &[Pause], report_only: Option<&str>) {
        let (mut card, stack) = (self.card.lock(), &self.stack);
        if let Some(reason) = report_only.filter(|_| report_only != card.report_only.as_deref()) {
            tracing::warn!(stack, "only reporting: {}", Escaped(reason));
        }
        for pause in pauses.iter().filter(|it| !card.pauses.contains(it)) {
            let what = pause.resource.as_deref().unwrap_or("the stack");
            tracing::info!(stack, "{}", Escaped(&format!("{what} is {pause}")));
        }
        (card.report_only, card.pauses) = (report_only.map(Into::into), pauses.into());
    }
}
