//! `mcp_list_tools`.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use longarm_machine::time_limit::within;
use longarm_protocol::{
    Code, Fields, Result, budget,
    tools::{ListedMcpServer, ListedMcpTool, McpListTools, McpToolList},
};

use super::{AnswerQuery, Query};
use crate::mcp::{Server, Tool};

/// How long a listing waits for one server among many, and for one that was asked for by name.
const PATIENCE: Duration = Duration::from_secs(10);
const PATIENCE_FOR_ONE: Duration = Duration::from_secs(35);

/// What all servers' errors may weigh together, and what one tool may.
const ERRORS: usize = 6_000;
const TOOL: usize = 20_000;

impl AnswerQuery for McpListTools {
    async fn answer(self, query: &mut Query<'_>) -> Result<McpToolList> {
        let (policy, servers) = (&query.services.device.policy, &query.services.mcp_servers);
        let first: usize = budget::parse_cursor(self.cursor.as_deref())?.unwrap_or(0);
        let in_full = self.server.is_some();
        let names: Vec<_> = match self.server {
            Some(name) => vec![name],
            None => policy.rules().config.mcp_servers.keys().cloned().collect(),
        };
        let servers = names.iter().map(|name| servers.get(policy, name)).collect::<Result<Vec<_>>>()?;
        let patience = if in_full { PATIENCE_FOR_ONE } else { PATIENCE };
        let listed = join_all(servers.iter().map(|server| tools_of(server, patience))).await;
        if let ([Err(error)], true) = (&listed[..], in_full) {
            return Err(error.clone());
        }

        let share = ERRORS / listed.iter().filter(|tools| tools.is_err()).count().max(1);
        let heading = |(server, tools): (&Arc<Server>, &Result<Vec<Tool>>)| {
            let error = tools.as_ref().err().map(|error| budget::brief(&error.message, share));
            ListedMcpServer {
                name: server.name.clone(),
                trusted: server.settings.trusted,
                error,
                tools: Vec::new(),
            }
        };
        let mut entries: Vec<_> = servers.iter().zip(&listed).map(heading).collect();
        let mut room = budget::PAGE.saturating_sub(budget::weight_of_json(&entries));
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
            entries[owner].tools.push(row);
        }

        let next = match (&cursor, in_full) {
            (Some(_), _) => "Call again with cursor for more tools.",
            _ if entries.is_empty() => {
                "There are none. The user adds one on the computer with `longarm device mcp add`."
            }
            (None, false) => "Call again with server for its tools' full descriptions and input schemas.",
            (None, true) => "Call one with mcp_call_tool.",
        };
        Ok(McpToolList { servers: entries, paging: cursor.into(), next: next.into() })
    }
}

async fn tools_of(server: &Arc<Server>, patience: Duration) -> Result<Vec<Tool>> {
    within(patience, server.tools()).await.unwrap_or_else(|_| {
        Err(Code::Unavailable.because(format!(
            "The MCP server {:?} has not answered yet; it may still be starting. Try again shortly.",
            server.name
        )))
    })
}

fn describe(tool: &Tool, in_full: bool) -> ListedMcpTool {
    let description = budget::brief(&tool.description, if in_full { 6_000 } else { 240 });
    let row = ListedMcpTool { name: budget::brief(&tool.name, 600), description, ..ListedMcpTool::default() };
    if !in_full {
        return row;
    }
    if budget::weight_of_json(&(&row, &tool.input_schema)) <= TOOL {
        return ListedMcpTool { input_schema: Some(tool.input_schema.clone()), ..row };
    }
    let properties = tool.input_schema.get("properties").and_then(|it| it.as_object());
    let names: Vec<_> = properties.into_iter().flat_map(Fields::keys).map(String::as_str).collect();
    let argument_names = Some(budget::brief(&names.join(", "), 6_000));
    ListedMcpTool { input_schema_too_large: Some(true), argument_names, ..row }
}
