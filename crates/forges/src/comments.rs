//! Chooses the comments that fit in a result.

use chrono::{DateTime, Utc};
use longarm_protocol::{budget, tools::ReviewComment};

const WEIGHT: usize = 4000;
const WEIGHT_OF_ONE: usize = 1600;

pub const APPROVED: &str = "approved";
pub const CHANGES_REQUESTED: &str = "changes_requested";

pub struct Comment {
    pub written: Option<DateTime<Utc>>,
    pub shown: ReviewComment,
}

/// The newest ones in the order in which they were written, and how many older ones there are.
pub fn newest(mut comments: Vec<Comment>) -> (Vec<ReviewComment>, usize) {
    comments.retain(|Comment { shown, .. }| shown.verdict.is_some() || !shown.text.trim().is_empty());
    comments.sort_by_key(|comment| comment.written);
    let shortened = |Comment { shown, .. }| ReviewComment {
        text: budget::brief(shown.text.trim(), WEIGHT_OF_ONE),
        ..shown
    };
    let mut kept: Vec<_> = comments.into_iter().rev().map(shortened).collect();
    let left_out = kept.split_off(budget::count_within(&kept, WEIGHT)).len();
    kept.reverse();
    (kept, left_out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_are_kept_in_order() {
        let comment = |second: i64| Comment {
            written: DateTime::from_timestamp(second, 0),
            shown: ReviewComment { author: second.to_string(), text: "x".repeat(5000), ..Default::default() },
        };
        let (kept, left_out) = newest([3, 1, 4, 2].map(comment).into());
        assert_eq!((Vec::from_iter(kept.iter().map(|it| &*it.author)), left_out), (vec!["3", "4"], 2));
        assert!(budget::weight_of_json(&kept) <= WEIGHT);
    }
}
