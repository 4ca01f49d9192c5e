//! Logs go to standard error.

use std::io::IsTerminal;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub struct Logging {
    /// How much to log: off, error, warn, info or debug
    #[arg(long, global = true, env = "LONGARM_LOG", default_value = "info", value_name = "LEVEL")]
    log: LevelFilter,
    /// Lines for people, or one JSON object a line
    #[arg(long, global = true, env = "LONGARM_LOG_FORMAT", default_value = "text", value_name = "FORMAT")]
    log_format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Logging {
    /// The level is that of our own crates. Libraries never go past warnings: their debug logs quote requests.
    pub fn start(self) {
        let targets = Targets::new()
            .with_default(self.log.min(LevelFilter::WARN))
            .with_target("rmcp", LevelFilter::OFF)
            .with_target("longarm", self.log);
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(std::io::stderr);
        // It would report a failed write by a macro that panics.
        let lines = lines.log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).with_span_list(false).boxed(),
        };
        tracing_subscriber::registry().with(targets).with(lines).init();
    }
}
