super::tools! {
    #[tool("workspace_open", "Open a workspace")]
    /// Gives a workspace_id for a subfolder of an allowed folder. The folders in list_devices are workspaces
    /// already. On not_allowed, only the user can allow the folder, on that computer.
    pub struct WorkspaceOpen {
        /// The folder's absolute path on the computer.
        pub path: String,
    }
}
