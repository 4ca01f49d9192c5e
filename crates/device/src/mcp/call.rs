//! `mcp_call_tool`.

use std::{sync::Arc, time::Duration};

use longarm_machine::time_limit::within;
use longarm_protocol::{
    Code, Fields, Result, budget, fields, refuse,
    tools::{IMAGES_FIELD, McpCallTool},
};
use serde_json::{Value, json};

use super::Server;
use crate::tasks::{Ask, Job};

const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// What a structured result may weigh as a field beside the output.
const STRUCTURED: usize = 14_000;

pub async fn call_tool(job: Arc<Job>, McpCallTool { server, tool, arguments }: McpCallTool) -> Result<()> {
    let (server, arguments) = (Server::get(&job.daemon, &server)?, arguments.unwrap_or_default());
    let name = &server.name;
    let call = async {
        // Nobody should be asked about a call that cannot work. This also finds a server that has restarted.
        if !server.tools().await?.iter().any(|known| known.name == tool) {
            refuse!(
                NotFound,
                "{name:?} has no tool {:?}. Choose from mcp_list_tools.",
                budget::brief(&tool, 400)
            );
        }
        if !server.settings.trusted {
            job.approve(ask_to_call(name, &tool, &arguments)).await?;
        }
        let connection = server.connection().await?;
        within(TIME_LIMIT, connection.call(&tool, arguments)).await.unwrap_or_else(|_| {
            Err(Code::Unavailable.because("The tool gave no answer in an hour. It may have run in part."))
        })
    };
    pass_on(&job, job.unless_stopped(server.unless_withdrawn(call)).await?).await
}

fn ask_to_call(server: &str, tool: &str, arguments: &Fields) -> Ask {
    let arguments = json!(arguments);
    Ask {
        summary: format!("Call {tool} on the MCP server {server}: {arguments}"),
        detail: format!("Call the tool {tool:?} of the MCP server {server:?}, with:\n\n{arguments:#}"),
        always: Some(format!("the tool {tool:?} of the MCP server {server:?}, with any arguments")),
    }
}

async fn pass_on(job: &Job, mut result: Fields) -> Result<()> {
    let (mut lines, mut images) = (Vec::new(), Vec::new());
    for block in result.get("content").and_then(Value::as_array).into_iter().flatten() {
        let content = block.get("resource").unwrap_or(block);
        let (bytes, mime_type) = (content.get("data").or(content.get("blob")), content["mimeType"].as_str());
        match (content["text"].as_str(), bytes, mime_type.unwrap_or("binary data")) {
            (Some(text), ..) => lines.push(text.to_owned()),
            (_, Some(data), kind) if kind.starts_with("image/") => {
                images.push(json!({ "mime_type": kind, "data": data }))
            }
            (_, Some(_), kind) => {
                lines.push(format!("[{kind} left out: only text and images can be passed on]"))
            }
            _ => lines.push(block.to_string()),
        }
    }
    match result.shift_remove("structuredContent") {
        Some(fitting) if budget::weight_of_json(&fitting) <= STRUCTURED => {
            job.set(fields! { "structured_content": fitting })
        }
        Some(large) if lines.is_empty() && images.is_empty() => lines.push(large.to_string()),
        Some(_) => job.set(
            fields! { "structured_content_left_out": "It is too large; output has the tool's own text." },
        ),
        None => {}
    }
    if !images.is_empty() {
        job.set(Fields::from_iter([(IMAGES_FIELD.to_owned(), images.into())]));
    }
    let output = lines.join("\n");
    job.say(&output).await;
    if result.get("isError").is_some_and(|failed| failed == true) {
        refuse!(InvalidArgument, "The tool reported an error: {}", budget::brief(&output, 2_000));
    }
    Ok(())
}
