//! The notices that make up one message, in bounded memory.

use serde_json::json;

use super::defuse::defuse;
use super::notice::Notice;
use crate::summary::FORMAT_VERSION;

/// For each event, so that a flood of repairs crowds out no failure.
pub const MOST_OF_AN_EVENT: usize = 50;
/// Slack advises 4,000 characters at most.
const MOST_TEXT: usize = 3500;
const LONGEST_LINE: usize = 1000;

#[derive(Default)]
pub struct Batch {
    /// By event, then oldest first.
    notices: Vec<Notice>,
    /// How many found no room.
    omitted: u64,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.notices.is_empty()
    }

    pub fn add(&mut self, notice: Notice) {
        if let Some(known) = self.notices.iter_mut().find(|it| it.is_same(&notice)) {
            known.count += notice.count;
        } else if self.notices.iter().filter(|it| it.event == notice.event).count() < MOST_OF_AN_EVENT {
            self.notices.insert(self.notices.partition_point(|it| it.event <= notice.event), notice);
        } else {
            self.omitted += notice.count;
        }
    }

    /// Takes back one that was not delivered, and so is older.
    pub fn put_back(&mut self, earlier: Self) {
        let later = std::mem::replace(self, earlier);
        self.omitted += later.omitted;
        later.notices.into_iter().for_each(|notice| self.add(notice));
    }

    fn text(&self) -> String {
        let (mut lines, mut length, mut more) = (Vec::new(), 0, self.omitted);
        for notice in &self.notices {
            let line: String = defuse(&format!("fitout {notice}")).chars().take(LONGEST_LINE).collect();
            length += line.chars().count() + 1;
            if length <= MOST_TEXT { lines.push(line) } else { more += notice.count }
        }
        lines.extend((more > 0).then(|| format!("and {more} more")));
        lines.join("\n")
    }

    pub fn message(&self) -> String {
        let message = json!({
            "text": self.text(),
            // Slack's own switches, as a second guard.
            "mrkdwn": false,
            "parse": "none",
            "unfurl_links": false,
            "formatVersion": FORMAT_VERSION,
            "notices": self.notices,
            "omitted": self.omitted,
        });
        fitout_spec::escape_json(&message.to_string())
    }
}
