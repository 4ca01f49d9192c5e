super::tools! {
    #[tool("list_devices", "List computers")]
    /// Start here. Lists the user's paired computers: whether each is online, its coding agents, and its
    /// workspaces (the folders you may work in) with the workspace_id that other tools take.
    pub struct ListDevices {
        /// From the previous page.
        pub cursor: Option<String>,
    }

    #[tool("connection_diagnostics", "Check the connection")]
    /// Use when a call fails or seems lost. Checks each link from this chat to the agents, names the first broken
    /// one, and lists the last calls that arrived.
    pub struct ConnectionDiagnostics {
        pub ai_session_id: Option<crate::AiSessionId>,
    }
}
