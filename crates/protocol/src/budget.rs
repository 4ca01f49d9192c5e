//! Keeps results under the size that hosts accept, by cutting and paging them.
//!
//! A result carries its content twice: as `structuredContent`, and as that JSON inside a text block.
//! Text is therefore measured by what it adds to the whole response, escapes included.

use std::str::FromStr;

use crate::{Code, Result};

/// The most that a whole result may weigh.
pub const RESULT: usize = 30_000;

/// What one page of text may weigh, leaving room for the fields beside it.
pub const PAGE: usize = 24_000;

/// How many bytes are weighed at once.
const STRIDE: usize = 64;

/// It has no branches, so that a stride is weighed in a few vector instructions.
fn weight_of(byte: u8) -> u8 {
    let is_quoted = (byte == b'"') | (byte == b'\\');
    let has_letter = (byte == b'\n') | (byte == b'\r') | (byte == b'\t');
    2 + 4 * u8::from(is_quoted) + 11 * u8::from(byte < b' ') - 8 * u8::from(has_letter)
}

fn weight_of_stride(stride: &[u8]) -> usize {
    stride.iter().map(|&byte| u16::from(weight_of(byte))).sum::<u16>().into()
}

/// What `text` adds to a result.
pub fn weight(text: &str) -> usize {
    text.as_bytes().chunks(STRIDE).map(weight_of_stride).sum()
}

/// The longest start of `text` that weighs at most `budget`.
pub fn head(text: &str, budget: usize) -> &str {
    &text[..text.floor_char_boundary(bytes_within(|size| text.as_bytes().chunks(size), budget))]
}

/// The longest end of `text` that weighs at most `budget`.
pub fn tail(text: &str, budget: usize) -> &str {
    &text[text.ceil_char_boundary(text.len() - bytes_within(|size| text.as_bytes().rchunks(size), budget))..]
}

/// `text` if it fits in `budget`, else its start and an ellipsis.
pub fn brief(text: &str, budget: usize) -> String {
    match head(text, budget) {
        whole if whole.len() == text.len() => whole.to_owned(),
        start => format!("{start}…"),
    }
}

/// Takes whole strides while they fit, and then single bytes.
fn bytes_within<'a, I: Iterator<Item = &'a [u8]>>(chunks: impl Fn(usize) -> I, mut budget: usize) -> usize {
    let mut taken = 0;
    for size in [STRIDE, 1] {
        for chunk in chunks(size).skip(taken) {
            let Some(left) = budget.checked_sub(weight_of_stride(chunk)) else { break };
            (budget, taken) = (left, taken + chunk.len());
        }
    }
    taken
}

/// How many of the first `bytes` are the rest of a UTF-8 character that a cut went through.
pub fn torn_start<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> usize {
    bytes.into_iter().take(3).take_while(|&byte| byte & 0xC0 == 0x80).count()
}

/// What `value` adds to a result.
pub fn weight_of_json(value: &impl serde::Serialize) -> usize {
    let json = serde_json::to_vec(value).unwrap_or_default();
    2 * json.len() + json.iter().filter(|byte| matches!(byte, b'"' | b'\\')).count()
}

/// How many leading `items` fit in `budget`. At least one does, so that paging always moves on.
pub fn count_within(items: &[impl serde::Serialize], budget: usize) -> usize {
    let mut spent = 0;
    let fitting = items.iter().take_while(|item| {
        spent += weight_of_json(item) + 2;
        spent <= budget
    });
    fitting.count().max(items.len().min(1))
}

/// As many as fit, and then how many do not.
pub fn fitted(lines: impl IntoIterator<Item = String>, weight: usize) -> Vec<String> {
    let mut lines = Vec::from_iter(lines);
    let left_out = lines.split_off(count_within(&lines, weight)).len();
    lines.extend((left_out > 0).then(|| format!("… and {left_out} more")));
    lines
}

/// The position or id that a list's `cursor` stands for.
pub fn parse_cursor<T: FromStr>(cursor: Option<&str>) -> Result<Option<T>> {
    cursor.map(str::parse).transpose().map_err(|_| {
        Code::InvalidArgument
            .because("That cursor is not from this list. Pass the one in its last page, or none.")
    })
}
