//! The commands that reach nothing.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::path::Path;
use std::sync::Arc;

use clap::CommandFactory;
use fitout_plan::{Address, Edge, Graph};
use serde_json::{Value, json};

use crate::cli::{Cli, Files, Format};
use crate::exit::Exit;
use crate::output::{self, say};
use crate::stacks::{self, Found, StackFile};

pub fn validate(files: &Files, format: Format) -> anyhow::Result<Exit> {
    let found = stacks::load(files)?;
    let describe = |Found { path, result }: &Found| match result {
        Ok(file) => {
            json!({ "file": path, "stack": file.id(), "valid": true, "problems": [], "warnings": file.warnings })
        }
        Err(errors) => json!({ "file": path, "stack": null, "valid": false, "problems": errors, "warnings": [] }),
    };
    match format {
        Format::Json => output::say_json(found.iter().map(describe).collect::<Vec<_>>()),
        Format::Text => {
            for Found { path, result } in &found {
                match result {
                    Ok(file) => {
                        output::warn_of(&file.warnings);
                        let path = path.display().to_string();
                        say(&format!(
                            "{} is valid: {} has {} resources",
                            fitout_spec::Escaped(&path),
                            file.id(),
                            file.graph.resources.len()
                        ));
                    }
                    Err(errors) => output::error(&errors.to_string()),
                }
            }
        }
    }
    Ok(if found.iter().all(|it| it.result.is_ok()) { Exit::Done } else { Exit::Failure })
}

/// Every stack, or the problems of all that have any.
pub(super) fn valid_stacks(files: &Files) -> anyhow::Result<Vec<Arc<StackFile>>> {
    let found = stacks::load(files)?;
    let problems: Vec<_> = found.iter().filter_map(|it| it.result.as_ref().err()).flat_map(|it| &it.0).collect();
    // Each gets an error line, and the last ends the command.
    if let Some((last, earlier)) = problems.split_last() {
        earlier.iter().for_each(|problem| output::error(&problem.to_string()));
        anyhow::bail!("{last}");
    }
    Ok(found.into_iter().flat_map(|it| it.result).inspect(|file| output::warn_of(&file.warnings)).collect())
}

pub fn schema() -> anyhow::Result<Exit> {
    output::say_value(&fitout_spec::schema());
    Ok(Exit::Done)
}

/// Each resource, and what it needs: the address, and whether that has to be ready.
fn edges(graph: &Graph) -> Vec<(Address, BTreeSet<Edge>)> {
    graph.resources.iter().map(|resource| (resource.address(), resource.needs().into_iter().collect())).collect()
}

/// An object's name may have characters that would end a label, or be read as HTML.
fn mermaid_text(text: &str) -> String {
    text.chars().map(|c| if "\"#&<>`".contains(c) { format!("#{};", u32::from(c)) } else { c.into() }).collect()
}

pub fn graph(files: &Files, format: Format) -> anyhow::Result<Exit> {
    let files = valid_stacks(files)?;
    if format == Format::Json {
        let need = |edge: &Edge| json!({ "address": edge.address, "ready": edge.ready });
        let resource = |(address, needs): (Address, BTreeSet<Edge>)| {
            let needs: Value = needs.iter().map(need).collect();
            json!({ "address": address, "needs": needs })
        };
        let stack = |file: &Arc<StackFile>| {
            let resources: Value = edges(&file.graph).into_iter().map(resource).collect();
            json!({ "stack": file.id(), "resources": resources })
        };
        output::say_json(files.iter().map(stack).collect::<Vec<_>>());
        return Ok(Exit::Done);
    }
    let mut text = String::from("flowchart LR");
    for (stack, file) in files.iter().enumerate() {
        let edges = edges(&file.graph);
        write!(text, "\n  subgraph s{stack}[\"{}\"]", file.id())?;
        for (node, (address, needs)) in edges.iter().enumerate() {
            write!(text, "\n    s{stack}n{node}[\"{}\"]", mermaid_text(address.as_str()))?;
            for edge in needs {
                let from = edges.iter().position(|(address, _)| *address == edge.address).unwrap_or_default();
                write!(text, "\n    s{stack}n{from} -->{} s{stack}n{node}", if edge.ready { "|ready|" } else { "" })?;
            }
        }
        text += "\n  end";
    }
    say(&text);
    Ok(Exit::Done)
}

pub fn iam_policy(files: &Files, read_only: bool) -> anyhow::Result<Exit> {
    let [file] = &valid_stacks(files)?[..] else {
        anyhow::bail!("a policy is for one stack. Name its file, or pick it with --cluster")
    };
    let policy = fitout_plan::iam_policy(&file.stack, read_only);
    if policy.widened {
        output::warn(
            "warning: to fit IAM's size limit, the statements whose Sid ends in Widened allow more than this \
             stack needs",
        );
    }
    output::say_value(&policy.document);
    Ok(Exit::Done)
}

pub fn import_eksctl(path: &Path) -> anyhow::Result<Exit> {
    let (origin, text) = stacks::read_text(path)?;
    let imported = fitout_spec::eksctl::import(&origin, &text)?;
    for (path, reason) in &imported.skipped {
        output::warn(&format!("warning: {}", fitout_spec::Escaped(&format!("{path}: {reason}"))));
    }
    say(output::without_last_newline(&imported.stack.to_yaml()));
    Ok(Exit::Done)
}

pub fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "fitout", &mut script);
    say(&String::from_utf8(script)?);
    Ok(Exit::Done)
}

/// One page, with a section for each command.
pub fn man() -> anyhow::Result<Exit> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let (mut page, top) = (Vec::new(), clap_mangen::Man::new(cli.clone()));
    top.render_title(&mut page)?;
    top.render_name_section(&mut page)?;
    top.render_synopsis_section(&mut page)?;
    top.render_options_section(&mut page)?;
    top.render_extra_section(&mut page)?;
    let mut page = String::from_utf8(page)?.replace(".SH EXTRA", ".SH \"EXIT STATUS\"");
    for command in cli.get_subcommands() {
        let (mut section, man) = (Vec::new(), clap_mangen::Man::new(command.clone()));
        man.render_description_section(&mut section)?;
        man.render_synopsis_section(&mut section)?;
        man.render_options_section(&mut section)?;
        write!(
            page,
            ".SH \"FITOUT {}\"\n{}",
            command.get_name().to_uppercase(),
            String::from_utf8(section)?.replace(".SH", ".SS")
        )?;
    }
    say(page.trim_end());
    Ok(Exit::Done)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_flags_clash() {
        Cli::command().debug_assert();
    }
}
