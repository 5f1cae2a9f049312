//! Reads what fitout needs to know from a chart's own files.

use std::io::{self, Read};
use std::path::Path;

use fitout_plan::{ChartFacts, Fault};
use flate2::read::GzDecoder;
use walkdir::WalkDir;

use crate::fetch::Fetched;

/// Helm's own limit on a chart once it is unpacked.
const MAX_UNPACKED_BYTES: u64 = 100 << 20;

pub fn read(chart: &Fetched) -> Result<ChartFacts, Fault> {
    let mut facts = ChartFacts { hash: chart.hash.clone(), ..ChartFacts::default() };
    let read = if chart.path.is_dir() { folder(&chart.path, &mut facts) } else { archive(&chart.path, &mut facts) };
    read.map_err(|error| Fault::invalid(format!("cannot read the chart {}: {error}", chart.path.display())))?;
    Ok(facts)
}

fn folder(root: &Path, facts: &mut ChartFacts) -> io::Result<()> {
    for entry in WalkDir::new(root).follow_links(true).into_iter().filter_entry(|it| it.file_name() != ".git") {
        let entry = entry?;
        if entry.file_type().is_file() {
            learn(entry.path().strip_prefix(root).unwrap_or(entry.path()), &std::fs::read(entry.path())?, facts);
        }
    }
    Ok(())
}

fn archive(path: &Path, facts: &mut ChartFacts) -> io::Result<()> {
    let unpacked = GzDecoder::new(std::fs::File::open(path)?).take(MAX_UNPACKED_BYTES);
    for entry in tar::Archive::new(unpacked).entries()? {
        let (mut entry, mut content) = (entry?, Vec::new());
        entry.read_to_end(&mut content)?;
        // An archive holds one folder, of the chart's name.
        learn(&std::path::PathBuf::from_iter(entry.path()?.iter().skip(1)), &content, facts);
    }
    Ok(())
}

/// Takes in one file, by its path within the chart.
fn learn(path: &Path, content: &[u8], facts: &mut ChartFacts) {
    let text = String::from_utf8_lossy(content);
    if path == Path::new("Chart.yaml") {
        let field = |name: &str| Some(fitout_spec::top_level_text(&text, name)?.trim().to_owned());
        (facts.name, facts.version) = (field("name").unwrap_or_default(), field("version").unwrap_or_default());
    }
    // A packed dependency is not looked into.
    facts.reads_apis |= text.contains("APIVersions") || path.extension().is_some_and(|it| it == "tgz");
    if path.iter().any(|part| part == "templates") && path.extension().is_none_or(|it| it != "txt") {
        let mut actions = text.split("{{").skip(1).filter_map(|rest| rest.split("}}").next());
        let calls_it =
            |action: &str| !action.contains("/*") && action.split([' ', '(', '\n']).any(|word| word == "lookup");
        facts.uses_lookup |= actions.any(calls_it);
    }
}
