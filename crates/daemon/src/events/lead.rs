//! What recent events say of one resource: when to read it again, and who may have edited it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use fitout_engine::doubling;
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use super::event::{Call, Event};

/// A read may lag the event, so it is repeated this long after.
const SECOND_LOOK: Duration = Duration::from_secs(2);
const LAST_LOOK: Duration = Duration::from_secs(10);
/// What a later look finds is more likely another edit, whose event is still on its way.
const SUSPECTED_FOR: Duration = Duration::from_secs(3);
/// After one caller's same call has led to nothing this often, the looks that it causes are spaced out.
const FREE_LOOKS: u32 = 3;
const FIRST_GAP: Duration = Duration::from_secs(1);
const LONGEST_GAP: Duration = Duration::from_secs(30);
/// A lead is forgotten this long after its last look or repair.
pub const MEMORY: Duration = Duration::from_secs(60);
/// The most calls that are told apart, in one look and in all.
const CALLS_OF_A_LOOK: usize = 8;
const CALLS_COUNTED: usize = 64;
/// How many of a resource's repairs can still get an editor, and how many each can get.
const REPAIRS_KEPT: usize = 8;
const EDITORS_OF_A_REPAIR: usize = 8;
/// The unit that an event's time is cut to.
const SECOND: SignedDuration = SignedDuration::from_secs(1);

/// Each with the time of its latest event.
type Calls = BTreeMap<Call, Option<Timestamp>>;

struct Repair {
    /// From the start of its pass to the end.
    pass: Range<Timestamp>,
    of_tags: bool,
    /// Each with the time of their call, if its event came late.
    editors: BTreeMap<String, Option<Timestamp>>,
}

impl Repair {
    /// A call that may have come after the pass's reads counts only if nobody else explains the repair.
    fn may_have_undone(&self, call: &Call, editor: &str, made: Timestamp) -> bool {
        let is_explained = !self.editors.is_empty() && !self.editors.contains_key(editor);
        let is_early = made <= self.pass.start && self.pass.end.duration_since(made) >= SECOND;
        call.may_explain(self.of_tags) && made <= self.pass.end && (is_early || !is_explained)
    }

    /// Whether the pass has undone this call in its editor's name. In the second that it began, they may have made
    /// another after the reads, so there only the call that they were named for counts.
    fn accounts_for(&self, call: &Call, made: Option<Timestamp>) -> bool {
        let Some((named_for, made)) = call.editor.as_ref().and_then(|it| self.editors.get(it)).zip(made) else {
            return false;
        };
        let margin = if *named_for == Some(made) { SignedDuration::ZERO } else { SECOND };
        self.pass.start.duration_since(made) >= margin && call.may_explain(self.of_tags)
    }
}

pub struct Lead {
    pub due: Option<Instant>,
    heard: Instant,
    looked: Option<Instant>,
    /// Those that no look has been made for.
    new: Calls,
    /// Those that the last new look was for, and when that was.
    suspects: (Calls, Instant),
    /// How many looks each call has caused since one led to a repair.
    fruitless: BTreeMap<Call, u32>,
    /// The last few, oldest first.
    repairs: Vec<Repair>,
    /// The editors that have been named for what is to be repaired next.
    named: BTreeSet<String>,
}

impl Lead {
    pub fn new() -> Self {
        let (due, looked, new, fruitless, repairs, named) = Default::default();
        let (heard, suspects) = (Instant::now(), (Calls::new(), Instant::now()));
        Self { due, heard, looked, new, suspects, fruitless, repairs, named }
    }

    /// With ever new callers, all that are not counted share the longest gap.
    fn looks_for(&self, call: &Call) -> u32 {
        self.fruitless.get(call).copied().unwrap_or(if self.fruitless.len() < CALLS_COUNTED { 0 } else { u32::MAX })
    }

    /// `at`, or as much later as the back-off of this call demands.
    fn paced(&self, call: &Call, at: Instant) -> Instant {
        let gap = self.looks_for(call).checked_sub(FREE_LOOKS).map(|excess| doubling(FIRST_GAP, excess, LONGEST_GAP));
        self.looked.zip(gap).map_or(at, |(looked, gap)| at.max(looked + gap))
    }

    /// If a repair has come between the call and its event, and lacks this editor, returns its time and the editor.
    pub fn hear(&mut self, Event { call, time, .. }: &Event) -> Option<(Timestamp, String)> {
        self.heard = Instant::now();
        if !self.new.contains_key(call) {
            let at = self.paced(call, self.heard);
            self.due = Some(self.due.map_or(at, |due| due.min(at)));
        }
        if self.new.len() < CALLS_OF_A_LOOK || self.new.contains_key(call) {
            let latest = self.new.entry(call.clone()).or_default();
            *latest = (*latest).max(*time);
        }
        self.add_late_editor(call, *time)
    }

    /// Adds the caller to the first repair that may have undone the call, if that lacks them.
    fn add_late_editor(&mut self, call: &Call, made: Option<Timestamp>) -> Option<(Timestamp, String)> {
        let (editor, made) = call.editor.as_ref().zip(made).filter(|_| self.looks_for(call) <= FREE_LOOKS)?;
        let Repair { pass, editors, .. } = self.repairs.iter_mut().find(|it| it.may_have_undone(call, editor, made))?;
        if editors.len() >= EDITORS_OF_A_REPAIR || editors.contains_key(editor) {
            return None;
        }
        editors.insert(editor.clone(), Some(made));
        self.fruitless.remove(call);
        Some((pass.end, editor.clone()))
    }

    pub fn look(&mut self) {
        let now = Instant::now();
        self.looked = Some(now);
        if !self.new.is_empty() {
            self.suspects = (std::mem::take(&mut self.new), now);
            for call in self.suspects.0.keys() {
                if self.fruitless.len() < CALLS_COUNTED || self.fruitless.contains_key(call) {
                    *self.fruitless.entry(call.clone()).or_default() += 1;
                }
            }
        }
        let again = [SECOND_LOOK, LAST_LOOK].map(|delay| self.heard + delay).into_iter().find(|at| *at > now);
        self.due = again.and_then(|at| self.suspects.0.keys().map(|call| self.paced(call, at)).min());
    }

    /// Who made the difference that a pass has found which began then. The calls that came since count only if no
    /// earlier one does.
    pub fn editor(&mut self, began: Instant, tags_differ: bool) -> Option<String> {
        self.named.clear();
        let (suspects, since) = &self.suspects;
        let suspects = Some(suspects).filter(|_| began <= *since + SUSPECTED_FOR);
        let likeliest = |calls: &Calls| {
            let open = calls.iter().filter(|(call, made)| !self.repairs.iter().any(|it| it.accounts_for(call, **made)));
            let possible = open.map(|(call, _)| call).filter(|call| call.may_explain(tags_differ));
            let (rare, noise): (Vec<_>, Vec<_>) = possible.partition(|call| self.looks_for(call) <= FREE_LOOKS);
            Some(Vec::from_iter(if rare.is_empty() { noise } else { rare }.into_iter().cloned()))
                .filter(|it| !it.is_empty())
        };
        let calls = suspects.and_then(likeliest).or_else(|| likeliest(&self.new))?;
        self.fruitless.retain(|call, _| !calls.contains(call));
        let editors: BTreeSet<_> = calls.into_iter().filter_map(|call| call.editor).collect();
        self.named.clone_from(&editors);
        Some(Vec::from_iter(editors).join(", ")).filter(|names| !names.is_empty())
    }

    /// The last look stays, for a second edit that the read has not shown yet. Returns what [`Self::hear`] would
    /// have for the events that came during the pass.
    pub fn note_repair(&mut self, pass: Range<Timestamp>, of_tags: bool) -> Vec<(Timestamp, String)> {
        self.looked = Some(Instant::now());
        self.suspects.0.clear();
        if self.new.is_empty() {
            self.due = self.due.and(Some(self.heard + LAST_LOOK));
        }
        let editors = std::mem::take(&mut self.named).into_iter().map(|editor| (editor, None)).collect();
        self.repairs.push(Repair { pass, of_tags, editors });
        self.repairs.drain(..self.repairs.len().saturating_sub(REPAIRS_KEPT));
        self.new.clone().into_iter().filter_map(|(call, made)| self.add_late_editor(&call, made)).collect()
    }

    pub fn is_spent(&self) -> bool {
        self.due.is_none() && self.looked.is_some_and(|looked| looked.elapsed() > MEMORY)
    }
}
