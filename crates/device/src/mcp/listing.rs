//! `mcp_list_tools`.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use longarm_machine::time_limit::within;
use longarm_protocol::{Code, Fields, Result, budget, fields, frames::Reply, tools::McpListTools};

use super::{Server, connection::Tool};
use crate::query::Query;

/// How long a listing waits for one server among many, and for one that was asked for by name.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_FOR_ONE: Duration = Duration::from_secs(35);

/// What all servers' errors may weigh together, and what one tool may.
const ERRORS: usize = 6_000;
const TOOL: usize = 20_000;

pub async fn list_tools(query: Query, arguments: McpListTools) -> Result<Reply> {
    let first: usize = budget::parse_cursor(arguments.cursor.as_deref())?.unwrap_or(0);
    let in_full = arguments.server.is_some();
    let names: Vec<_> = match arguments.server {
        Some(name) => vec![name],
        None => query.daemon.policy.rules().config.mcp_servers.keys().cloned().collect(),
    };
    let servers = names.iter().map(|name| Server::get(&query.daemon, name)).collect::<Result<Vec<_>>>()?;
    let patience = if in_full { PATIENCE_FOR_ONE } else { PATIENCE };
    let listed = join_all(servers.iter().map(|server| tools_of(server, patience))).await;
    if let ([Err(error)], true) = (&listed[..], in_full) {
        return Err(error.clone());
    }

    let share = ERRORS / listed.iter().filter(|tools| tools.is_err()).count().max(1);
    let heading = |(server, tools): (&Arc<Server>, &Result<Vec<Tool>>)| {
        let error = tools.as_ref().err().map(|error| budget::brief(&error.message, share));
        fields! { "name": server.name, "trusted": server.settings.trusted, "error": error }
    };
    let mut entries: Vec<_> = servers.iter().zip(&listed).map(heading).collect();
    let mut room = budget::PAGE.saturating_sub(budget::weight_of_json(&entries));
    let mut pages = vec![Vec::new(); entries.len()];
    let mut cursor = None;
    let tools = listed
        .iter()
        .enumerate()
        .flat_map(|(owner, tools)| tools.iter().flatten().map(move |tool| (owner, tool)));
    for (position, (owner, tool)) in tools.enumerate().skip(first) {
        let row = describe(tool, in_full);
        let weight = budget::weight_of_json(&row) + 2;
        if weight > room && position > first {
            cursor = Some(position.to_string());
            break;
        }
        room = room.saturating_sub(weight);
        pages[owner].push(row);
    }
    entries.iter_mut().zip(pages).for_each(|(entry, tools)| entry.extend(fields! { "tools": tools }));

    let next = match (&cursor, in_full) {
        (Some(_), _) => "Call again with cursor for more tools.",
        _ if entries.is_empty() => {
            "There are none. The user adds one on the computer with `longarm device mcp add`."
        }
        (None, false) => "Call again with server for its tools' full descriptions and input schemas.",
        (None, true) => "Call one with mcp_call_tool.",
    };
    let fields = fields! { "servers": entries, "more": cursor.is_some(), "cursor": cursor, "next": next };
    Ok(Reply { fields, facts: Vec::new() })
}

async fn tools_of(server: &Arc<Server>, patience: Duration) -> Result<Vec<Tool>> {
    within(patience, server.tools()).await.unwrap_or_else(|_| {
        Err(Code::Unavailable.because(format!(
            "The MCP server {:?} has not answered yet; it may still be starting. Try again shortly.",
            server.name
        )))
    })
}

fn describe(tool: &Tool, in_full: bool) -> Fields {
    let description = budget::brief(&tool.description, if in_full { 6_000 } else { 240 });
    let mut row = fields! { "name": budget::brief(&tool.name, 600), "description": description };
    if in_full && budget::weight_of_json(&(&row, &tool.input_schema)) <= TOOL {
        row.extend(fields! { "input_schema": tool.input_schema });
    } else if in_full {
        let names = tool
            .input_schema
            .get("properties")
            .and_then(|it| it.as_object())
            .into_iter()
            .flat_map(Fields::keys);
        let names = names.map(String::as_str).collect::<Vec<_>>().join(", ");
        row.extend(
            fields! { "input_schema_too_large": true, "argument_names": budget::brief(&names, 6_000) },
        );
    }
    row
}
