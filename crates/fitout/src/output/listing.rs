//! A plan's changes as it lists them. A chart's new objects are summed up, and so are those that only get new labels.

use std::collections::{BTreeMap, BTreeSet};

use fitout_plan::{Action, Address, Impact, KindId};

use super::difference;
use super::summary::ChangeSummary;

pub enum Row<'a> {
    One(&'a ChangeSummary),
    Sum(Sum<'a>),
}

/// Like changes to several objects of one chart.
pub struct Sum<'a> {
    pub chart: &'a Address,
    pub action: Action,
    pub changes: Vec<&'a ChangeSummary>,
}

impl Sum<'_> {
    pub fn impact(&self) -> Impact {
        self.changes.iter().map(|change| change.impact).max().unwrap_or(Impact::Safe)
    }

    /// Such as `3 new objects`.
    pub fn title(&self) -> String {
        let what = match self.action {
            Action::Create => "new objects",
            Action::Adopt => "objects adopted as they are",
            _ => "objects with new labels",
        };
        format!("{} {what}", self.changes.len())
    }

    /// How many there are of each kind, then the images of new ones or the differences of others, each once.
    pub fn details(&self) -> Vec<String> {
        let mut kinds: BTreeMap<_, usize> = BTreeMap::new();
        self.changes.iter().for_each(|change| *kinds.entry(change.address.kind_name()).or_default() += 1);
        let kinds = Vec::from_iter(kinds.iter().map(|(kind, count)| format!("{count} {kind}"))).join(", ");
        let differences = self.changes.iter().flat_map(|change| &change.differences);
        let lines: BTreeSet<_> = match self.action {
            Action::Create => {
                differences.filter(|it| it.field.ends_with("].image")).map(|it| format!("+ image: {}", it.to)).collect()
            }
            _ => differences.flat_map(difference::lines).collect(),
        };
        [format!("{} {kinds}", super::text::symbol(self.action))].into_iter().chain(lines).collect()
    }
}

/// The sum that takes the place of this change. One that carries its object is shown with it.
fn summed_under(change: &ChangeSummary) -> Option<(&Address, Action)> {
    let has_only_labels =
        || change.differences.iter().all(|it| it.field == "owner" || it.field.starts_with("metadata.labels."));
    let is_plain = match change.action {
        Action::Create => change.objects.is_empty(),
        Action::Update | Action::Adopt => has_only_labels(),
        _ => false,
    };
    let chart = change.part_of.as_ref().filter(|whole| whole.kind() == KindId::Chart)?;
    (is_plain && change.edited_by.is_none() && change.address.object().is_some()).then_some((chart, change.action))
}

/// A sum stands where the first of its objects would.
pub fn rows(changes: &[ChangeSummary]) -> Vec<Row<'_>> {
    let mut sums: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for change in changes {
        if let Some((chart, action)) = summed_under(change) {
            sums.entry((chart, action.name())).or_default().push(change);
        }
    }
    sums.retain(|_, peers| peers.len() > 1);
    let mut rows = Vec::new();
    for change in changes {
        let sum =
            summed_under(change).and_then(|(chart, action)| Some((chart, sums.get_mut(&(chart, action.name()))?)));
        match sum {
            None => rows.push(Row::One(change)),
            // An earlier change has taken them.
            Some((_, peers)) if peers.is_empty() => {}
            Some((chart, peers)) => {
                rows.push(Row::Sum(Sum { chart, action: change.action, changes: std::mem::take(peers) }))
            }
        }
    }
    rows
}
