//! Results for a person at a terminal. Whatever came from a file, AWS or the cluster is escaped.

use console::{Style, style};
use fitout_engine::summary::Condition;
use fitout_plan::doctor::Severity;
use fitout_plan::{Action, Address, Impact};
use fitout_spec::Escaped;

use super::listing::{Row, rows};
use super::summary::{ChangeSummary, Remark, Subject, Summary};
use super::verdict::verdict;
use super::{difference, handover, history, itinerary};

/// How many addresses are named when many have the same remark.
pub const NAMED: usize = 3;

pub fn symbol(action: Action) -> char {
    match action {
        Action::Create => '+',
        Action::Delete => '-',
        Action::Adopt => '=',
        Action::Update => '~',
        Action::Roll | Action::Replace => '!',
    }
}

fn heading(action: Action, address: &Address, what: &str, impact: Impact) -> String {
    let colour = match impact {
        Impact::Safe => Style::new().green(),
        Impact::Disruptive => Style::new().yellow(),
        Impact::Delete | Impact::DataLoss => Style::new().red(),
    };
    let (symbol, address) = (colour.apply_to(symbol(action)), style(Escaped(address.as_str())).bold());
    format!("{symbol} {address}  {what} ({})", colour.apply_to(impact.name()))
}

/// What is shown under a row's heading.
pub fn details(row: &Row) -> Vec<String> {
    let lines = match row {
        Row::Sum(sum) => sum.details(),
        Row::One(change) if change.objects.is_empty() => {
            return change.differences.iter().flat_map(difference::lines).collect();
        }
        Row::One(change) => Vec::from_iter(change.objects.iter().map(super::yaml))
            .join("---\n")
            .lines()
            .map(|line| format!("+ {line}"))
            .collect(),
    };
    lines.iter().map(|line| Escaped(line).to_string()).collect()
}

fn changes(changes: &[ChangeSummary]) -> Vec<String> {
    let mut lines = Vec::new();
    for row in rows(changes) {
        let (title, first) = match &row {
            Row::One(change) => (heading(change.action, &change.address, change.action.name(), change.impact), *change),
            Row::Sum(sum) => (heading(sum.action, sum.chart, &sum.title(), sum.impact()), sum.changes[0]),
        };
        lines.push(title);
        let reason = first.reason.iter().map(|reason| format!("held: {}", Escaped(reason)));
        let editor = first.edited_by.iter().map(|editor| format!("edited by {}", Escaped(editor)));
        lines.extend(details(&row).into_iter().chain(editor).chain(reason).map(|line| format!("    {line}")));
    }
    lines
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
    let stage = summary.waits_for.iter().map(|reason| format!("Unattended work beyond safe changes waits: {reason}"));
    pauses.chain(ignored).chain(objection).chain(stage).map(|line| Escaped(&line).to_string()).collect()
}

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
        self.section("Held", changes(&summary.held));
        self.section("Retained", remarks(&summary.retained));
        let left = summary.leftovers.iter().flatten();
        self.section(
            "Left in AWS by controllers, for you to delete",
            left.map(|it| format!("{}: {} {}", it.controller, it.type_, Escaped(&it.id))),
        );
        self.section("Unchecked", remarks(&summary.unchecked));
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

pub fn plan(summary: &Summary) -> String {
    let mut page = Page::of(summary);
    page.section("Changes", changes(&summary.changes));
    if rows(&summary.changes).iter().any(|row| matches!(row, Row::Sum(sum) if sum.action == Action::Create)) {
        page.0.push("\n  `fitout plan --show-objects` shows each new object.".into());
    }
    page.section("Itinerary", itinerary::lines(&summary.itinerary));
    page.0.extend(summary.handover.as_ref().and_then(handover::text).map(|text| format!("\n{text}")));
    page.findings(summary);
    page.close(format!("{} Digest: {}", verdict(summary), summary.digest.as_deref().unwrap_or_default()))
}

/// The outputs of the resources that are shown, under their addresses.
fn outputs(summary: &Summary, is_shown: impl Fn(&Address) -> bool) -> Vec<String> {
    let shown = || summary.outputs.iter().filter(|(address, _)| is_shown(address));
    let width = shown().map(|(address, _)| address.as_str().len()).max().unwrap_or_default();
    let mut lines = Vec::new();
    for (address, outputs) in shown() {
        for (row, (key, value)) in outputs.iter().enumerate() {
            lines.push(format!("{:width$}  {key}: {}", if row == 0 { address.as_str() } else { "" }, Escaped(value)));
        }
    }
    lines
}

fn report(summary: &Summary) -> String {
    let mut page = Page::of(summary);
    if summary.subject == Subject::Repaired {
        page.section("Repaired", changes(&summary.changes));
    } else {
        let is_new =
            |change: &&ChangeSummary| matches!(change.action, Action::Create | Action::Replace | Action::Adopt);
        page.section(
            "Resources",
            outputs(summary, |address| summary.changes.iter().filter(is_new).any(|it| it.address == *address)),
        );
    }
    page.findings(summary);
    page.close(verdict(summary))
}

fn health(summary: &Summary) -> String {
    let mut page = Page::of(summary);
    let row = |it: &super::summary::ResourceStatus| {
        let colour = if it.status == Condition::Ready { Style::new().green() } else { Style::new().yellow() };
        let reason = it.reason.as_ref().map(|reason| format!("  {}", Escaped(reason))).unwrap_or_default();
        format!("{:8} {}{reason}", colour.apply_to(it.status), it.address)
    };
    page.section("Health", summary.health.iter().map(row));
    page.close(verdict(summary))
}

fn checkup(summary: &Summary) -> String {
    let (errors, warnings) = (remarks(&summary.found(Severity::Error)), remarks(&summary.found(Severity::Warning)));
    let mut page = Page::of(summary);
    page.section("Errors", errors);
    page.section("Warnings", warnings);
    page.section("Notes", remarks(&summary.found(Severity::Note)));
    page.close(verdict(summary))
}

/// Each by the name that a reference has for it.
fn all_outputs(summary: &Summary) -> String {
    let of_resources = summary.outputs.iter().map(|(address, outputs)| (address.as_str(), outputs));
    let mut page = Page::of(summary);
    let lines = [("cluster", &summary.cluster)].into_iter().chain(of_resources).flat_map(|(address, outputs)| {
        outputs.iter().map(move |(key, value)| Escaped(&format!("{address}.{key} = {value}")).to_string())
    });
    page.section("Outputs", lines);
    page.section("Errors", remarks(&summary.errors));
    page.0.join("\n")
}

fn past_changes(summary: &Summary) -> String {
    let mut page = Page::of(summary);
    page.0.extend(history::lines(summary.history.as_deref().unwrap_or_default()));
    page.section("Warnings", remarks(&summary.warnings));
    page.0.join("\n")
}

/// `None` if the command got nowhere.
pub fn summary(summary: &Summary) -> Option<String> {
    Some(match summary.subject {
        Subject::Nothing => return None,
        Subject::Plan => plan(summary),
        Subject::Applied | Subject::Repaired => report(summary),
        Subject::Findings => checkup(summary),
        Subject::Health => health(summary),
        Subject::Value => Escaped(summary.value.as_deref().unwrap_or_default()).to_string(),
        Subject::Outputs => all_outputs(summary),
        Subject::History => past_changes(summary),
        Subject::Pauses if summary.pauses.is_empty() => Page::of(summary).close("Nothing is paused.".into()),
        Subject::Pauses => Page::of(summary).close("`fitout resume [RESOURCE]` lifts a pause.".into()),
    })
}
