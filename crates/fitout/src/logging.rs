//! Logs, on stderr.

use std::io::{self, IsTerminal, Write};

use clap::ValueEnum;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Escapes the control and direction characters that the formatters leave raw. It is given one whole event at a time.
struct Stderr;

impl Write for Stderr {
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        io::stderr().write_all(fitout_spec::escape_json(&String::from_utf8_lossy(event)).as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}

/// Only fitout's own events: the libraries' hold request bodies, and with them user data.
pub fn start(level: Level, format: LogFormat) {
    let layer = tracing_subscriber::fmt::layer().with_writer(|| Stderr).with_target(false).log_internal_errors(false);
    let layer = match format {
        LogFormat::Text => layer.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(Targets::new().with_target("fitout", level)).init();
}
