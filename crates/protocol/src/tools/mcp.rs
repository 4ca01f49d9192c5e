use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Paging, TaskOutput, rules::label};
use crate::Fields;

super::tools! {
    /// Lists the MCP servers on the computer and their tools. With server, gives each tool's input schema.
    #[tool(
        name = "mcp_list_tools", title = "List local MCP tools", kind = Query, effect = Reads, output = McpToolList,
        scope = Some(Mcp), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct McpListTools {
        #[schemars(transform = label)]
        pub server: Option<String>,
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Calls a tool from mcp_list_tools. The user approves each call, unless they trust the server.
    #[tool(
        name = "mcp_call_tool", title = "Call a local MCP tool", kind = Task, effect = Acts, output = McpResult,
        scope = Some(Mcp), also = [], access = None,
        summary = Object(tool), card = false, prose = false,
    )]
    pub struct McpCallTool {
        #[schemars(transform = label)]
        pub server: String,
        pub tool: String,
        /// As in the tool's input_schema, which mcp_list_tools gives with server.
        pub arguments: Option<Fields>,
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct McpToolList {
    pub servers: Vec<ListedMcpServer>,
    #[serde(flatten)]
    pub paging: Paging,
    pub next: String,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct ListedMcpServer {
    pub name: String,
    pub trusted: bool,
    pub error: Option<String>,
    pub tools: Vec<ListedMcpTool>,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ListedMcpTool {
    pub name: String,
    pub description: String,
    pub input_schema: Option<Fields>,
    pub input_schema_too_large: Option<bool>,
    /// In the place of a schema that is too large.
    pub argument_names: Option<String>,
}

/// The tool's text is the task's output, and its images are the task's artifacts.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct McpResult {
    pub structured_content: Option<serde_json::Value>,
    pub structured_content_left_out: Option<String>,
}

impl TaskOutput for McpResult {}
