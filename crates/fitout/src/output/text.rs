//! Results for a person at a terminal. Whatever came from a file, AWS or the cluster is escaped.

use console::{Style, style};
use fitout_engine::summary::Condition;
use fitout_plan::doctor::Severity;
use fitout_plan::{Action, Address, Impact};
use fitout_spec::Escaped;

use super::handover;
use super::summary::{ChangeSummary, DifferenceSummary, Remark, Subject, Summary};

/// How many addresses are named when many have the same remark.
const NAMED: usize = 3;

pub fn symbol(action: Action) -> char {
    match action {
        Action::Create => '+',
        Action::Delete => '-',
        Action::Adopt => '=',
        Action::Update => '~',
        Action::Roll | Action::Replace => '!',
    }
}

pub fn difference(difference: &DifferenceSummary) -> String {
    let DifferenceSummary { field, from, to, known_after_apply, .. } = difference;
    let to_text = if *known_after_apply { "(known after apply)".into() } else { to.to_string() };
    let line = match (from.is_null(), to.is_null() && !known_after_apply) {
        (true, _) => format!("+ {field}: {to_text}"),
        (false, true) => format!("- {field}: {from}"),
        (false, false) => format!("~ {field}: {from} -> {to_text}"),
    };
    Escaped(&line).to_string()
}

fn change(change: &ChangeSummary) -> Vec<String> {
    let colour = match change.impact {
        Impact::Safe => Style::new().green(),
        Impact::Disruptive => Style::new().yellow(),
        Impact::Delete | Impact::DataLoss => Style::new().red(),
    };
    let (symbol, address) = (colour.apply_to(symbol(change.action)), style(Escaped(change.address.as_str())).bold());
    let heading = format!("{symbol} {address}  {} ({})", change.action.name(), colour.apply_to(change.impact.name()));
    let reason = change.reason.iter().map(|reason| format!("    held: {}", Escaped(reason)));
    [heading]
        .into_iter()
        .chain(change.differences.iter().map(|it| format!("    {}", difference(it))))
        .chain(reason)
        .collect()
}

/// One line for each message, however many resources have it.
pub fn remarks(remarks: &[Remark]) -> Vec<String> {
    remarks_naming(NAMED, remarks)
}

/// Those of an adoption are work for a person, so they name every resource.
pub fn notes(summary: &Summary) -> Vec<String> {
    remarks_naming(if summary.handover.is_some() { usize::MAX } else { NAMED }, &summary.notes)
}

fn remarks_naming(most: usize, remarks: &[Remark]) -> Vec<String> {
    let mut grouped: Vec<(&str, Vec<&str>)> = Vec::new();
    for remark in remarks {
        match grouped.iter_mut().find(|(message, _)| *message == remark.message) {
            Some((_, addresses)) => addresses.extend(remark.address.as_ref().map(Address::as_str)),
            None => grouped.push((&remark.message, remark.address.as_ref().map(Address::as_str).into_iter().collect())),
        }
    }
    let line = |(message, addresses): (&str, Vec<&str>)| match addresses.len() {
        0 => message.to_owned(),
        count if count <= most => format!("{}: {message}", addresses.join(", ")),
        count => format!("{} and {} more: {message}", addresses[..most].join(", "), count - most),
    };
    grouped.into_iter().map(|group| Escaped(&line(group)).to_string()).collect()
}

/// What holds unattended writers off.
pub fn holds(summary: &Summary) -> Vec<String> {
    let pauses =
        summary.pauses.iter().map(|pause| format!("{} is {pause}", pause.resource.as_deref().unwrap_or("The stack")));
    let ignored = summary.ignored.iter().map(|it| match &it.fields[..] {
        [] => format!("{} is ignored", it.address),
        fields => format!("{} is ignored in {}", it.address, fields.join(", ")),
    });
    let objection = summary.report_only.iter().map(|reason| format!("Unattended writers only report: {reason}"));
    pauses.chain(ignored).chain(objection).map(|line| Escaped(&line).to_string()).collect()
}

/// `3 changes (2 safe, 1 disruptive)`.
pub fn tally(changes: &[ChangeSummary]) -> String {
    let counts =
        Impact::ALL.iter().map(|&impact| (changes.iter().filter(|change| change.impact == impact).count(), impact));
    let counts: Vec<_> =
        counts.filter(|(count, _)| *count > 0).map(|(count, impact)| format!("{count} {}", impact.name())).collect();
    format!("{} change{} ({})", changes.len(), if changes.len() == 1 { "" } else { "s" }, counts.join(", "))
}

#[derive(Default)]
struct Page(Vec<String>);

impl Page {
    fn of(summary: &Summary) -> Self {
        let mut page = Self(vec![format!("Stack {}", style(summary.stack.as_deref().unwrap_or_default()).bold())]);
        page.0.extend(holds(summary).iter().map(|line| format!("  {}", style(line).yellow())));
        page
    }

    fn section(&mut self, title: &str, lines: impl IntoIterator<Item = String>) {
        let mut lines = lines.into_iter().peekable();
        if lines.peek().is_some() {
            self.0.push(format!("\n{}", style(title).bold()));
            self.0.extend(lines.map(|line| format!("  {line}")));
        }
    }

    fn findings(&mut self, summary: &Summary) {
        self.section("Held", summary.held.iter().flat_map(change));
        self.section("Retained", remarks(&summary.retained));
        self.section("Notes", notes(summary));
        self.section("Warnings", remarks(&summary.warnings));
        let unfinished = summary.unfinished.iter().map(|it| Remark {
            address: Some(it.address.clone()),
            message: format!("{}: {}", it.status, it.reason.as_deref().unwrap_or_default()),
        });
        self.section("Unfinished", remarks(&unfinished.collect::<Vec<_>>()));
        self.section("Errors", remarks(&summary.errors));
    }

    fn close(mut self, verdict: String) -> String {
        self.0.push(format!("\n{verdict}"));
        self.0.join("\n")
    }
}

/// What follows the count of changes.
pub fn remainder(summary: &Summary) -> String {
    let counts =
        [(summary.held.len(), "held"), (summary.unfinished.len(), "unfinished"), (summary.errors.len(), "with errors")];
    counts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}")).collect()
}

pub fn plan(summary: &Summary) -> String {
    let mut page = Page::of(summary);
    page.section("Changes", summary.changes.iter().flat_map(change));
    page.0.extend(summary.handover.as_ref().and_then(handover::text).map(|text| format!("\n{text}")));
    page.findings(summary);
    let count =
        if summary.changes.is_empty() { "No changes".into() } else { format!("Plan: {}", tally(&summary.changes)) };
    page.close(format!("{count}{}. Digest: {}", remainder(summary), summary.digest.as_deref().unwrap_or_default()))
}

fn report(summary: &Summary) -> String {
    let mut page = Page::of(summary);
    if summary.subject == Subject::Repaired {
        page.section("Repaired", summary.changes.iter().flat_map(change));
    } else {
        let width = summary.outputs.keys().map(|address| address.as_str().len()).max().unwrap_or_default();
        let rows = summary.outputs.iter().flat_map(|(address, outputs)| {
            let shown = |row: usize| if row == 0 { address.as_str() } else { "" };
            outputs
                .iter()
                .enumerate()
                .map(move |(row, (key, value))| format!("{:width$}  {key}: {}", shown(row), Escaped(value)))
        });
        page.section("Resources", rows);
    }
    page.findings(summary);
    // A change that fails is not counted, although it may have written.
    let count = match (summary.changes.is_empty(), summary.errors.is_empty()) {
        (true, true) => "No changes".into(),
        (true, false) => "Failed".into(),
        (false, _) => format!("Made {}", tally(&summary.changes)),
    };
    page.close(format!("{count}{}.", remainder(summary)))
}

fn health(summary: &Summary) -> String {
    let mut page = Page::of(summary);
    let row = |it: &super::summary::ResourceStatus| {
        let colour = if it.status == Condition::Ready { Style::new().green() } else { Style::new().yellow() };
        let reason = it.reason.as_ref().map(|reason| format!("  {}", Escaped(reason))).unwrap_or_default();
        format!("{:8} {}{reason}", colour.apply_to(it.status), it.address)
    };
    page.section("Health", summary.health.iter().map(row));
    let ready = summary.health.iter().filter(|it| it.status == Condition::Ready).count();
    page.close(format!("{ready} of {} resources are ready.", summary.health.len()))
}

fn checkup(summary: &Summary) -> String {
    let (errors, warnings) = (remarks(&summary.found(Severity::Error)), remarks(&summary.found(Severity::Warning)));
    let verdict =
        if errors.is_empty() { "Found nothing that would make an apply fail." } else { "An apply would fail." };
    let mut page = Page::of(summary);
    page.section("Errors", errors);
    page.section("Warnings", warnings);
    page.close(verdict.into())
}

/// `None` if the command got nowhere.
pub fn summary(summary: &Summary) -> Option<String> {
    Some(match summary.subject {
        Subject::Nothing => return None,
        Subject::Plan => plan(summary),
        Subject::Applied | Subject::Repaired => report(summary),
        Subject::Findings => checkup(summary),
        Subject::Health => health(summary),
        Subject::Pauses if summary.pauses.is_empty() => Page::of(summary).close("Nothing is paused.".into()),
        Subject::Pauses => Page::of(summary).close("`fitout resume [RESOURCE]` lifts a pause.".into()),
    })
}
