use super::rules::label;
use crate::Fields;

super::tools! {
    /// Lists the MCP servers on the computer and their tools. With server, gives each tool's input schema.
    #[tool(
        name = "mcp_list_tools", title = "List local MCP tools", kind = Query, effect = Reads, output = Fields,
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
        name = "mcp_call_tool", title = "Call a local MCP tool", kind = Task, effect = Acts, output = Fields,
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
