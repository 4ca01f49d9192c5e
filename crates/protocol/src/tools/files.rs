use super::rules::{label, positive, verbatim};
use crate::Fields;
use crate::WorkspaceId;

super::tools! {
    /// Reads a text file or an image, or lists a folder. If there is more, pass the cursor.
    #[tool(
        name = "file_read", title = "Read a file", kind = Query, effect = Reads, output = Fields,
        scope = Some(Read), also = [], access = Some(Read),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct FileRead {
        pub workspace_id: WorkspaceId,
        /// Relative to the workspace, which is ".".
        pub path: String,
        /// From 1.
        #[schemars(transform = positive)]
        pub start_line: Option<u64>,
        #[schemars(transform = positive)]
        pub line_count: Option<u64>,
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Finds the lines that match pattern, in the files that match glob. Without pattern, lists those files. Leaves
    /// out what git ignores. If there is more, repeat the call with the cursor.
    #[tool(
        name = "file_search", title = "Search files", kind = Query, effect = Reads, output = Fields,
        scope = Some(Read), also = [], access = Some(Read),
        summary = Object(pattern), card = false, prose = false,
    )]
    pub struct FileSearch {
        pub workspace_id: WorkspaceId,
        /// A regular expression; start with (?i) to ignore case.
        #[schemars(transform = verbatim)]
        pub pattern: Option<String>,
        /// Such as *.rs or src/**
        pub glob: Option<String>,
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Creates or replaces a whole file, and its parent folders. To change a part, use file_edit.
    #[tool(
        name = "file_write", title = "Write a file", kind = Task, effect = Ends, output = Fields,
        scope = Some(Write), also = [], access = Some(Ask),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct FileWrite {
        pub workspace_id: WorkspaceId,
        pub path: String,
        #[schemars(transform = verbatim)]
        pub content: String,
    }

    /// Replaces old_text, which must occur exactly once, and keeps the file's encoding and line ends.
    #[tool(
        name = "file_edit", title = "Edit a file", kind = Task, effect = Changes, output = Fields,
        scope = Some(Write), also = [], access = Some(Ask),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct FileEdit {
        pub workspace_id: WorkspaceId,
        pub path: String,
        /// Exactly as file_read gave it, white space included.
        #[schemars(transform = verbatim)]
        pub old_text: String,
        #[schemars(transform = verbatim)]
        pub new_text: String,
    }
}
