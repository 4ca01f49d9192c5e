use crate::WorkspaceId;

super::tools! {
    #[tool("file_read", "Read a file")]
    /// Reads a text file or an image, or lists a folder. If there is more, pass the cursor.
    pub struct FileRead {
        pub workspace_id: WorkspaceId,
        /// Relative to the workspace, which is ".".
        pub path: String,
        /// From 1.
        pub start_line: Option<u64>,
        pub line_count: Option<u64>,
        pub cursor: Option<String>,
    }

    #[tool("file_search", "Search files")]
    /// Finds the lines that match pattern, in the files that match glob. Without pattern, lists those files. Leaves
    /// out what git ignores. If there is more, repeat the call with the cursor.
    pub struct FileSearch {
        pub workspace_id: WorkspaceId,
        /// A regular expression; start with (?i) to ignore case.
        pub pattern: Option<String>,
        /// Such as *.rs or src/**
        pub glob: Option<String>,
        pub cursor: Option<String>,
    }

    #[tool("file_write", "Write a file")]
    /// Creates or replaces a whole file, and its parent folders. To change a part, use file_edit.
    pub struct FileWrite {
        pub workspace_id: WorkspaceId,
        pub path: String,
        pub content: String,
    }

    #[tool("file_edit", "Edit a file")]
    /// Replaces old_text, which must occur exactly once, and keeps the file's encoding and line ends.
    pub struct FileEdit {
        pub workspace_id: WorkspaceId,
        pub path: String,
        /// Exactly as file_read gave it, white space included.
        pub old_text: String,
        pub new_text: String,
    }
}
