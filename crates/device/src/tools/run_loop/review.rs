//! What a reviewer's answer amounts to.

use longarm_protocol::{
    budget,
    tools::{LoopReview, ReviewVerdict},
};

/// How much of the diff a reviewer is sent: about 50 KB. An agent can read the rest by itself.
pub const DIFF_WEIGHT: usize = 110_000;

const SHOWN: usize = 3_000;

/// Only the end counts, since the rest may quote the instructions or the code.
fn last_line(answer: &str) -> String {
    answer.lines().rfind(|line| line.contains(char::is_alphanumeric)).unwrap_or_default().to_lowercase()
}

fn words_of(line: &str) -> Vec<&str> {
    line.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect()
}

/// Which of several changes it prefers, counted from 0.
pub fn choice(answer: &str) -> Option<usize> {
    match words_of(&last_line(answer))[..] {
        [.., "best", letter] | [.., "best", "change", letter] => {
            ["a", "b", "c", "d"].iter().position(|it| *it == letter)
        }
        _ => None,
    }
}

pub fn verdict(answer: &str) -> ReviewVerdict {
    let line = last_line(answer);
    let words = words_of(&line);
    let changes = words.windows(2).any(|pair| pair == ["verdict", "changes"]);
    match words.as_slice() {
        [.., "verdict", "approve" | "approved"] | ["approve" | "approved" | "lgtm"] if !changes => {
            ReviewVerdict::Approved
        }
        _ if changes => ReviewVerdict::ChangesRequested,
        _ => ReviewVerdict::Unclear,
    }
}

pub fn outcome(verdict: ReviewVerdict) -> &'static str {
    match verdict {
        ReviewVerdict::Approved => "approved",
        ReviewVerdict::ChangesRequested => "asked for changes",
        ReviewVerdict::Unclear => "gave no clear verdict",
    }
}

pub fn shown(verdict: ReviewVerdict, answer: &str, diff_was_cut: bool) -> LoopReview {
    LoopReview {
        verdict,
        findings: budget::brief(answer.trim(), SHOWN),
        was_sent_part_of_diff: diff_was_cut.then_some(true),
    }
}
