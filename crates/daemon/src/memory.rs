//! What a worker remembers of its stack from one version of the file to the next.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use fitout_plan::{Inventory, Record};
use jiff::Timestamp;

use crate::events::Recent;

#[derive(Default)]
pub struct Memory {
    pub aws_answers: RefCell<Inventory>,
    /// Of the cluster that the stack was set up in.
    pub cluster_created: Cell<Option<Timestamp>>,
    pub had_record: Cell<bool>,
    pub recent_events: Rc<Recent>,
    /// The digest of the file that this replica leads with.
    file: RefCell<Option<String>>,
    /// Those that it had before. A change from the current file may bring back a superseded one, but only once.
    pub changed_from: RefCell<BTreeSet<String>>,
}

impl Memory {
    pub fn begin_leading(&self) {
        self.file.take();
        self.changed_from.take();
    }

    pub fn take_file(&self, digest: &str) {
        let mut changed_from = self.changed_from.borrow_mut();
        changed_from.extend(self.file.replace(Some(digest.into())));
        changed_from.remove(digest);
    }

    pub fn notice_current_file(&self, record: &Record) {
        self.changed_from.borrow_mut().retain(|digest| record.current_file() == Some(digest));
    }
}
