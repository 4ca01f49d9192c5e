//! The tool reference in the manual, written from the catalogue so that the two cannot differ.

use longarm_protocol::{
    Scopes,
    tools::schema::{Kind, Parameter},
};

use crate::catalogue::{Entry, Shares, catalogue};

const INTRODUCTION: &str = "# Tool reference

`longarm tools > docs/tools.md` writes this page from the catalogue. The descriptions are the ones that the calling
model reads. Required arguments are in bold.

A tool that acts on a computer also takes `device_id` and `device_name`. A task also takes `retry_token`,
`wait_seconds` and `ai_session_id`. [Calls and results](calls.md) explains these.
";

/// The page, as Markdown.
pub fn reference() -> String {
    std::iter::once(INTRODUCTION.to_owned())
        .chain(catalogue().allowed_by(Scopes::all()).map(section))
        .collect()
}

fn section(entry: &Entry) -> String {
    let of_arguments =
        entry.also.iter().filter_map(|(scope, argument)| Some(format!("`{scope}` for `{}`", (*argument)?)));
    let scopes: Vec<_> = entry.scopes().map(|scope| format!("`{scope}`")).chain(of_arguments).collect();
    let scope = match (entry.scope, scopes.join(", ")) {
        (Some(_), scopes) => {
            format!(
                "scope {scopes}{}",
                entry.or_scope.map(|other| format!(" or `{other}`")).unwrap_or_default()
            )
        }
        (None, scopes) if scopes.is_empty() => "any token".into(),
        (None, scopes) => format!("any token, and scope {scopes}"),
    };
    let kind = match entry.shares {
        Shares::Nothing => "Answered by the gateway",
        Shares::Device => "Query",
        Shares::Task => "Task",
    };
    let rows: String = entry.parameters[..entry.own_parameters].iter().map(row).collect();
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
