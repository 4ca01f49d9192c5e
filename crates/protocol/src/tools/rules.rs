//! What an argument may hold, beyond its type. Name one as `#[schemars(transform = …)]`.
//!
//! Text with no rule is a path or a name in git: it cannot hold NUL, and `"null"` means that it is absent.

use schemars::Schema;
use serde::{Deserialize, Serialize};

pub(super) const KEYWORD: &str = "x-rule";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rule {
    #[default]
    Plain,
    Label,
    Prose,
    Words,
    Verbatim,
    Content,
    CommandLine,
    Positive,
}

/// A name or a cursor: it is trimmed, and blank or `"null"` means that it is absent.
pub fn label(schema: &mut Schema) {
    mark(schema, Rule::Label);
}

/// Any characters, kept as they are. Blank or `"null"` means that it is absent.
pub fn prose(schema: &mut Schema) {
    mark(schema, Rule::Prose);
}

/// Prose that must say something.
pub fn words(schema: &mut Schema) {
    mark(schema, Rule::Words);
}

/// Any characters, and `"null"` is that word: people search for it.
pub fn verbatim(schema: &mut Schema) {
    mark(schema, Rule::Verbatim);
}

/// Verbatim, and empty text is a value too.
pub fn content(schema: &mut Schema) {
    mark(schema, Rule::Content);
}

/// Text without NUL that is not blank: a shell exits with 0 when it is given nothing to do.
pub fn command_line(schema: &mut Schema) {
    mark(schema, Rule::CommandLine);
}

/// A number over 0. Models fill an optional one with 0, which means that it is absent.
pub fn positive(schema: &mut Schema) {
    mark(schema, Rule::Positive);
}

fn mark(schema: &mut Schema, rule: Rule) {
    schema.insert(KEYWORD.into(), serde_json::json!(rule));
}
