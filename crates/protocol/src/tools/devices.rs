super::tools! {
    #[tool("list_devices", "List computers")]
    /// Start here. Lists the user's paired computers: whether each is online, its coding agents, and its
    /// workspaces (the folders you may work in) with the workspace_id that other tools take.
    pub struct ListDevices {
        /// From the previous page.
        pub cursor: Option<String>,
    }
}
