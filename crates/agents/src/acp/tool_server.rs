//! The MCP server that a sandboxed agent reaches through its ACP connection. It has one tool.

use serde_json::{Value, json};

const TOOL: &str = "run_outside_sandbox";

const DESCRIPTION: &str = "Runs one shell command on the user's computer outside your sandbox, in the workspace, once the \
    user approves it. Use it only when the sandbox is what stops a command, such as one that needs Docker, the user's \
    logins or files outside the workspace.";

pub enum Served {
    Answer(Value),
    /// The command line.
    Run(String),
}

/// As `session/new` takes it.
pub fn entry() -> Value {
    json!({ "type": "acp", "name": "longarm", "serverId": "longarm" })
}

/// Takes the parameters of `mcp/message`.
pub fn serve(message: &Value) -> Served {
    let listing = |name: &str, content: Value| {
        let versions = ["2026-07-28"];
        complete(json!({ name: content, "supportedVersions": versions, "ttlMs": 0, "cacheScope": "private" }))
    };
    Served::Answer(match message["method"].as_str().unwrap_or_default() {
        "server/discover" => listing("capabilities", json!({ "tools": {} })),
        "tools/list" => {
            let command = json!({ "command": { "type": "string" } });
            let input = json!({ "type": "object", "properties": command, "required": ["command"] });
            listing("tools", json!([{ "name": TOOL, "description": DESCRIPTION, "inputSchema": input }]))
        }
        "tools/call" => match message["params"]["arguments"]["command"].as_str() {
            Some(line) if message["params"]["name"] == TOOL && !line.trim().is_empty() => {
                return Served::Run(line.into());
            }
            _ => result(&format!("Call {TOOL} with a command.")),
        },
        _ => json!({ "error": { "code": -32601, "message": "Method not found" } }),
    })
}

pub fn result(text: &str) -> Value {
    complete(json!({ "content": [{ "type": "text", "text": text }] }))
}

fn complete(mut result: Value) -> Value {
    result["resultType"] = "complete".into();
    json!({ "result": result })
}
