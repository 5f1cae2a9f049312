//! Progress on stderr: a live line for each resource on a terminal, plain lines elsewhere.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fitout_engine::Progress;
use fitout_engine::summary::Condition;
use fitout_spec::Escaped;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

/// Plain output tells of a wait once it has lasted this long,
const FIRST_LINE: Duration = Duration::from_secs(2);
/// of a new reason this long after the last line,
const NEXT_LINE: Duration = Duration::from_secs(10);
/// and of the same one this often, since CI systems end a job that stays silent.
const REMINDER: Duration = Duration::from_secs(60);

/// A resource that is at work.
struct Task {
    bar: ProgressBar,
    began: Instant,
    /// The last plain line's time and activity.
    told: Option<(Duration, String)>,
}

impl Task {
    fn is_worth_a_line(&self, activity: &str) -> bool {
        let due = match &self.told {
            None => FIRST_LINE,
            Some((at, told)) if told == activity => *at + REMINDER,
            Some((at, _)) => *at + NEXT_LINE,
        };
        self.began.elapsed() >= due
    }
}

pub struct Display {
    bars: MultiProgress,
    active: Mutex<BTreeMap<String, Task>>,
}

impl Display {
    pub fn new() -> Self {
        Self { bars: MultiProgress::new(), active: Mutex::default() }
    }

    /// Prints without tearing the live lines.
    pub fn above(&self, print: impl FnOnce()) {
        self.bars.suspend(print);
    }

    /// `stack` tells the lines apart when several stacks are at work.
    pub fn for_stack(&self, stack: Option<String>) -> impl Fn(Progress) + Sync + '_ {
        let prefix = stack.map(|stack| format!("{stack} ")).unwrap_or_default();
        move |progress| self.show(&prefix, progress)
    }

    fn show(&self, prefix: &str, progress: Progress) {
        let mut active = self.active.lock();
        match progress {
            Progress::Working { address, activity } => {
                let name = format!("{prefix}{address}");
                let begin = || Task { bar: self.bar(&name), began: Instant::now(), told: None };
                let task = active.entry(name.clone()).or_insert_with(begin);
                task.bar.set_message(Escaped(activity).to_string());
                if self.bars.is_hidden() && task.is_worth_a_line(activity) {
                    let elapsed = task.began.elapsed();
                    super::warn(&format!("{name}: {} ({}s)", Escaped(activity), elapsed.as_secs()));
                    task.told = Some((elapsed, activity.into()));
                }
            }
            Progress::Rested(outcome) => {
                let name = format!("{prefix}{}", outcome.address);
                let started = active.remove(&name).inspect(|Task { bar, .. }| {
                    bar.finish_and_clear();
                    self.bars.remove(bar);
                });
                let status = if outcome.held.is_empty() || outcome.status.is_failure() {
                    outcome.status.condition()
                } else {
                    Condition::Held
                };
                let time = started.map(|_| format!(" after {:.1}s", outcome.elapsed.as_secs_f64())).unwrap_or_default();
                let reason = outcome.status.reason().map(|reason| format!(": {}", Escaped(reason))).unwrap_or_default();
                self.above(|| super::warn(&format!("{name}: {status}{time}{reason}")));
            }
        }
    }

    fn bar(&self, name: &str) -> ProgressBar {
        let style = ProgressStyle::with_template("{spinner} {elapsed:>4} {prefix:.bold}  {wide_msg}");
        let bar = ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
        let bar = self.bars.add(bar.with_prefix(Escaped(name).to_string()));
        if !self.bars.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        bar
    }
}
