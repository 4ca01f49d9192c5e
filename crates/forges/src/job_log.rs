//! The part of a failed job's log that a reader wants.

use std::sync::LazyLock;

use longarm_protocol::budget;
use regex::Regex;

/// A timestamp with GitLab's stream marker, escape sequences, and the markers of folding sections.
const NOISE: &str = concat!(
    r"^\x{feff}?[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+Z( [0-9a-f]{2}[OE][ +]| |$)",
    r"|\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)?",
    r"|section_(start|end):[0-9]+:[^\r]*|##\[(end)?group\]|[\x00-\x08\x0b\x0c\x0e-\x1f]",
);

pub fn readable_end(log: &str, weight: usize) -> String {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| Regex::new(NOISE).expect("the pattern is valid"));
    let as_last_drawn = |line| {
        let plain = PATTERN.replace_all(line, "");
        plain.rsplit('\r').find(|drawn| !drawn.trim().is_empty()).map(|drawn| drawn.trim_end().to_owned())
    };
    let mut lines: Vec<_> = log.lines().filter_map(as_last_drawn).collect();
    // GitHub goes on to tidy up, at such length that the failure would not fit.
    if let Some(error) = lines.iter().rposition(|line| line.starts_with("##[error]")) {
        lines.truncate(error + 1);
    }
    let text = lines.join("\n");
    let end = budget::tail(&text, weight);
    match end.split_once('\n') {
        Some((_torn, whole_lines)) if end.len() < text.len() => whole_lines.into(),
        _ => end.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_log_ends_at_its_error() {
        let log = "\u{feff}2025-01-02T03:04:05.1234567Z ##[group]Run tests\r\n\
            2025-01-02T03:04:06.1234567Z \x1b[31;1m  FAILED\x1b[0m\n\
            2025-01-02T03:04:07.1234567Z ##[error]Exit code 1.\n\
            2025-01-02T03:04:08.1234567Z Post job cleanup.\n";
        assert_eq!(readable_end(log, 1000), "Run tests\n  FAILED\n##[error]Exit code 1.");
    }

    #[test]
    fn gitlabs_markers_and_redrawn_lines_go() {
        let log = "section_start:1700000000:script[collapsed=true]\r\x1b[0KRunning\n\
            2025-01-02T03:04:05.123456Z 01O 10%\r100%\n\
            section_end:1700000001:script\r\x1b[0K\n";
        assert_eq!(readable_end(log, 1000), "Running\n100%");
    }

    #[test]
    fn a_long_log_keeps_its_last_whole_lines() {
        assert_eq!(readable_end("first line\nsecond\nthird", 36), "second\nthird");
    }
}
