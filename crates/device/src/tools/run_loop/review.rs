//! What a reviewer's answer amounts to.

use longarm_protocol::{
    budget,
    tools::{LoopReview, ReviewVerdict},
};

/// How much of the diff a reviewer is sent: about 50 KB. An agent can read the rest by itself.
pub const DIFF_WEIGHT: usize = 110_000;

const SHOWN: usize = 3_000;

/// Only the end counts, since the rest may quote the instructions or the code.
pub fn verdict(answer: &str) -> ReviewVerdict {
    let line =
        answer.lines().rfind(|line| line.contains(char::is_alphanumeric)).unwrap_or_default().to_lowercase();
    let words: Vec<_> =
        line.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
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
