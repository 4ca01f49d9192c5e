//! What a reviewer's answer amounts to.

use longarm_protocol::{Fields, budget, fields};
use serde::Serialize;

/// How much of the diff a reviewer is sent: about 50 KB. An agent can read the rest by itself.
pub const DIFF_WEIGHT: usize = 110_000;

const SHOWN: usize = 3_000;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    ChangesRequested,
    /// Never counts as approval.
    Unclear,
}

impl Verdict {
    /// Only the end counts, since the rest may quote the instructions or the code.
    pub fn of(answer: &str) -> Self {
        let line = answer
            .lines()
            .rfind(|line| line.contains(char::is_alphanumeric))
            .unwrap_or_default()
            .to_lowercase();
        let words: Vec<_> =
            line.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let changes = words.windows(2).any(|pair| pair == ["verdict", "changes"]);
        match words.as_slice() {
            [.., "verdict", "approve" | "approved"] | ["approve" | "approved" | "lgtm"] if !changes => {
                Self::Approved
            }
            _ if changes => Self::ChangesRequested,
            _ => Self::Unclear,
        }
    }

    pub fn outcome(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::ChangesRequested => "asked for changes",
            Self::Unclear => "gave no clear verdict",
        }
    }

    pub fn fields(self, answer: &str, diff_was_cut: bool) -> Fields {
        fields! {
            "verdict": self,
            "findings": budget::brief(answer.trim(), SHOWN),
            "was_sent_part_of_diff": diff_was_cut.then_some(true),
        }
    }
}
