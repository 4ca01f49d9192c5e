//! The tool reference in the manual, written from the catalogue so that the two cannot differ.

use longarm_protocol::Scopes;

use super::{
    Entry, catalogue,
    entry::Shares,
    schema::{Kind, Parameter},
};

const INTRODUCTION: &str = "# Tool reference

`longarm tools > docs/tools.md` writes this page from the catalogue. The descriptions are the ones that the calling
model reads. Required arguments are in bold.

A tool that acts on a computer also takes `device_id` and `device_name`. A task also takes `retry_token`,
`wait_seconds` and `ai_session_id`. [Calls and results](calls.md) explains these.
";

const SHARED: [&str; 5] = ["device_id", "device_name", "retry_token", "wait_seconds", "ai_session_id"];

/// The page, as Markdown.
pub fn reference() -> String {
    std::iter::once(INTRODUCTION.to_owned())
        .chain(catalogue().allowed_by(Scopes::all()).map(section))
        .collect()
}

fn section(entry: &Entry) -> String {
    let scope = entry.scope.map_or("any token".into(), |scope| format!("scope `{scope}`"));
    let kind = match entry.shares {
        Shares::Nothing => "Answered by the gateway",
        Shares::Device => "Query",
        Shares::Task => "Task",
    };
    let own = entry
        .parameters
        .iter()
        .filter(|parameter| entry.shares == Shares::Nothing || !SHARED.contains(&parameter.name.as_str()));
    let rows: String = own.map(row).collect();
    let table = if rows.is_empty() {
        rows
    } else {
        format!("\n| Argument | Type | Meaning |\n|---|---|---|\n{rows}")
    };
    format!("\n## {}\n\n{kind}, {scope}. {}\n{table}", entry.name, entry.description)
}

fn row(parameter: &Parameter) -> String {
    let bold = if parameter.required { "**" } else { "" };
    let kind = match &parameter.kind {
        Kind::Choice(choices) => choices.join(", "),
        Kind::Id => "id".into(),
        other => other.json_type().into(),
    };
    format!(
        "| {bold}`{}`{bold} | {kind} | {} |\n",
        parameter.name,
        parameter.description.as_deref().unwrap_or_default()
    )
}
