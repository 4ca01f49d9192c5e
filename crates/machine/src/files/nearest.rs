//! Finds the passage that a misquotation was most likely meant to be.

use std::{collections::HashSet, ops::Range};

use longarm_protocol::budget;

use crate::look_alike::appearance;

const SHOWN_WEIGHT: usize = 4_000;
/// Of a line that is too long to show whole, in bytes before the first word that was quoted.
const SHOWN_BEFORE: usize = 200;

/// The nearest lines, for a refusal. `None` if nothing comes close.
pub(super) fn describe(text: &str, quoted: &str) -> Option<String> {
    let (lines, difference) = match same_but_for_spacing(text, quoted) {
        Some(lines) => (lines, " It differs only in white space or in characters that look alike."),
        None => (sharing_most_words(text, quoted)?, ""),
    };
    let passage: String = text.split_inclusive('\n').skip(lines.start).take(lines.len()).collect();
    let first_word = words(quoted).next().and_then(|word| passage.find(word));
    let start = first_word.filter(|_| budget::weight(&passage) > SHOWN_WEIGHT).unwrap_or(0);
    let shown = &passage[passage.floor_char_boundary(start.saturating_sub(SHOWN_BEFORE))..];
    Some(format!(
        "The nearest passage starts at line {}.{difference} Quote it exactly:\n{}",
        lines.start + 1,
        budget::brief(shown, SHOWN_WEIGHT)
    ))
}

/// Lines are counted from 0.
fn same_but_for_spacing(text: &str, quoted: &str) -> Option<Range<usize>> {
    let squeeze = |text: &str| appearance(text).replace(|c: char| c.is_whitespace() && c != '\n', "");
    let (lined, wanted) = (squeeze(text), squeeze(quoted).replace('\n', ""));
    let start = lined.replace('\n', "").find(&wanted).filter(|_| !wanted.is_empty())?;
    let line_of = |offset: usize| {
        let mut passed = 0;
        lined.split('\n').position(|line| {
            passed += line.len();
            passed > offset
        })
    };
    Some(line_of(start)?..line_of(start + wanted.len() - 1)? + 1)
}

/// As many lines as were quoted, if they hold half of its words, by length.
fn sharing_most_words(text: &str, quoted: &str) -> Option<Range<usize>> {
    let wanted: HashSet<_> = words(quoted).collect();
    let score = |line: &str| {
        let shared: HashSet<_> = words(line).filter(|word| wanted.contains(word)).collect();
        shared.into_iter().map(str::len).sum::<usize>()
    };
    let length = quoted.trim().lines().count();
    let mut leaving = text.lines().map(score);
    let (mut sum, mut best) = (0, (0, 0));
    for (index, entering) in text.lines().map(score).enumerate() {
        sum += entering;
        if index >= length {
            sum -= leaving.next()?;
        }
        if sum > best.0 {
            best = (sum, (index + 1).saturating_sub(length));
        }
    }
    let (sum, start) = best;
    (sum > 0 && 2 * sum >= quoted.lines().map(score).sum()).then_some(start..start + length)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
