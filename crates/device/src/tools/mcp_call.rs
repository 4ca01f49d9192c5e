//! `mcp_call_tool`.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT as BASE64};
use longarm_machine::time_limit::within;
use longarm_protocol::{
    Code, Fields, Question, Result, budget, refuse,
    tools::{McpCallTool, McpResult},
};
use serde_json::Value;

use super::{RunTask, Task};
use crate::job::{Job, Output};

const TIME_LIMIT: Duration = Duration::from_secs(3600);

/// What a structured result may weigh as a field beside the output.
const STRUCTURED: usize = 14_000;

impl RunTask for McpCallTool {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (Self { server, tool, arguments }, job) = (self, task.job);
        let (server, arguments) =
            (task.services.mcp_servers.get(&job.device.policy, &server)?, arguments.unwrap_or_default());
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
                let (server, tool, arguments) = (name.clone(), tool.clone(), arguments.clone());
                job.approve(Question::CallMcpTool { server, tool, arguments }).await?;
            }
            let connection = server.connection().await?;
            within(TIME_LIMIT, connection.call(&tool, arguments)).await.unwrap_or_else(|_| {
                Err(Code::Unavailable.because("The tool gave no answer in an hour. It may have run in part."))
            })
        };
        pass_on(job, &task.output, job.unless_stopped(server.unless_withdrawn(call)).await?).await
    }
}

async fn pass_on(job: &Job, fields: &Output<McpResult>, mut result: Fields) -> Result<()> {
    let (mut lines, mut has_images) = (Vec::new(), false);
    for block in result.get("content").and_then(Value::as_array).into_iter().flatten() {
        let content = block.get("resource").unwrap_or(block);
        let (bytes, mime_type) = (content.get("data").or(content.get("blob")), content["mimeType"].as_str());
        match (content["text"].as_str(), bytes, mime_type.unwrap_or("binary data")) {
            (Some(text), ..) => lines.push(text.to_owned()),
            (_, Some(data), kind) if kind.starts_with("image/") => match attach_image(job, kind, data) {
                Ok(()) => has_images = true,
                Err(cause) => lines.push(format!("[{} left out: {cause}]", budget::brief(kind, 200))),
            },
            (_, Some(_), kind) => {
                lines.push(format!("[{kind} left out: only text and images can be passed on]"))
            }
            _ => lines.push(block.to_string()),
        }
    }
    match result.shift_remove("structuredContent") {
        None | Some(Value::Null) => {}
        Some(fitting) if budget::weight_of_json(&fitting) <= STRUCTURED => {
            fields.edit(|fields| fields.structured_content = Some(fitting))
        }
        Some(large) if lines.is_empty() && !has_images => lines.push(large.to_string()),
        Some(_) => fields.edit(|fields| {
            fields.structured_content_left_out =
                Some("It is too large; output has the tool's own text.".into())
        }),
    }
    let output = lines.join("\n");
    job.say(&output).await;
    if result.get("isError").is_some_and(|failed| failed == true) {
        refuse!(InvalidArgument, "The tool reported an error: {}", budget::brief(&output, 2_000));
    }
    Ok(())
}

fn attach_image(job: &Job, mime_type: &str, data: &Value) -> Result<()> {
    // Some encoders break their lines.
    let decoded =
        data.as_str().and_then(|data| BASE64.decode(data.split_ascii_whitespace().collect::<String>()).ok());
    job.attach(
        mime_type,
        decoded.ok_or_else(|| Code::InvalidArgument.because("its data is not valid base64"))?,
    )
}
