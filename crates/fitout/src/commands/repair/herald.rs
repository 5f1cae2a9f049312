//! Announces what a `repair` found, less what its earlier runs have announced.

use std::cell::RefCell;
use std::path::Path;

use fitout_engine::summary::{ChangeSummary, Condition};
use fitout_engine::{Notice, Notifier, Session, Told};
use futures::future::join_all;

use crate::commands::fleet::Job;
use crate::exit::Exit;
use crate::output::Summary;
use crate::session::Failure;
use crate::stacks::Found;

pub struct Herald {
    notifier: Notifier,
    /// What each stack, by its name, is to remember once the receiver has accepted it.
    to_note: RefCell<Vec<(Session, String, Told)>>,
}

impl Herald {
    pub fn new(notifier: Notifier) -> Self {
        Self { notifier, to_note: RefCell::default() }
    }

    /// For what has no stack to name.
    pub fn announce_failure(&self, path: &Path, reason: &str) {
        self.notifier.tell(Notice::failed(&path.display().to_string(), None, reason));
    }

    pub fn announce_bad_files(&self, found: &[Found]) {
        for Found { path, .. } in found.iter().filter(|it| it.result.is_err()) {
            self.notifier.tell(Notice::unusable_file(path));
        }
    }

    /// Without a session, nothing tells what has been announced.
    pub async fn announce(&self, job: &Job, session: Option<Session>, result: &Result<Summary, Failure>) {
        let (id, stack) = (job.file.id(), &job.file.stack.name);
        let notices = match result {
            _ if !self.notifier.is_enabled() => return,
            Ok(summary) => notices(&id, summary),
            // Another writer at work, or a person's signal, is no failure of the stack.
            Err(failure) if failure.exit == Exit::Locked || job.stop.is_cancelled() => return,
            Err(failure) => vec![Notice::failed(&id, None, &failure.message)],
        };
        let Some(session) = session else { return notices.into_iter().for_each(|it| self.notifier.tell(it)) };
        let told = session.told(stack, &job.file.loaded.digest).await;
        self.to_note.borrow_mut().extend(told.after(&notices).map(|next| (session, stack.clone(), next)));
        notices.into_iter().filter(|notice| !told.has(notice)).for_each(|notice| self.notifier.tell(notice));
    }

    /// What did not arrive is not noted, so the next run announces it.
    pub async fn finish(self) {
        if self.notifier.flush().await {
            let to_note = self.to_note.into_inner();
            join_all(to_note.iter().map(|(session, stack, told)| session.note_told(stack, told))).await;
        }
    }
}

fn notices(stack: &str, summary: &Summary) -> Vec<Notice> {
    let has_failed =
        |it: &ChangeSummary| summary.errors.iter().any(|error| error.address.as_ref() == Some(&it.address));
    let repairs = summary.changes.iter().filter(|it| !has_failed(it)).map(|it| Notice::repaired(stack, it));
    // A writer that only reports holds everything, for that one reason.
    let holds = summary.held.iter().filter(|_| summary.report_only.is_none()).map(|it| Notice::held(stack, it));
    let objection = summary.report_only.iter().map(|reason| Notice::report_only(stack, reason));
    let errors = summary.errors.iter().map(|it| Notice::failed(stack, it.address.as_ref(), &it.message));
    let cut_short = summary.unfinished.iter().filter(|it| it.status == Condition::Pending);
    let cut_short =
        cut_short.map(|it| Notice::failed(stack, Some(&it.address), it.reason.as_deref().unwrap_or_default()));
    repairs.chain(holds).chain(objection).chain(errors).chain(cut_short).collect()
}
