use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Answer, FileParameter, Page, TaskOutput,
    rules::{content, label, positive, verbatim},
};
use crate::{Error, WorkspaceId};

super::tools! {
    /// Reads text, a PDF, an Office file or an image, or lists a folder. If there is more, pass the cursor. The user can
    /// get any file at its download_url.
    #[tool(
        name = "file_read", title = "Read a file", kind = LocalAsking<Page<FileContent>>, effect = Reads, output = Answer,
        scope = Some(Read), also = [], access = Some(Read),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct FileRead {
        pub workspace_id: WorkspaceId,
        /// Relative to the workspace, which is ".".
        pub path: Option<String>,
        /// Several, in place of path.
        #[serde(default)]
        pub paths: Vec<String>,
        /// From 1. In a PDF, this and line_count count pages.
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
        name = "file_search", title = "Search files", kind = Query, effect = Reads, output = Page<Found>,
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
        /// Lines to show around each match.
        #[schemars(transform = positive)]
        pub context: Option<u32>,
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Creates or replaces a whole file, and its parent folders, from content, content_base64 or a file of the chat.
    /// To change a part, use file_edit.
    #[tool(
        name = "file_write", title = "Write a file", kind = RoutedTask, effect = Ends, output = FileChange,
        scope = Some(Write), also = [], access = Some(Ask),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct FileWrite {
        pub workspace_id: WorkspaceId,
        pub path: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = content)]
        pub content: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub content_base64: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub file: Option<FileParameter>,
        /// The version from file_read. Refuses if the file has changed since.
        #[schemars(transform = label)]
        pub if_version: Option<String>,
    }

    /// Replaces old_text, which must occur once unless replace_all is set, and keeps the file's encoding and line ends.
    #[tool(
        name = "file_edit", title = "Edit a file", kind = Task, effect = Changes, output = FileChange,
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
        #[serde(default)]
        pub replace_all: bool,
    }

    /// The start of a download. Its bytes follow on a stream.
    #[tool(
        name = "file_download", title = "Download a file", kind = InnerQuery, effect = Reads, output = FileFacts,
        scope = Some(Read), also = [], access = Some(Read),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct FileDownload {
        pub workspace_id: WorkspaceId,
        pub path: String,
    }
}

impl FileEdit {
    /// The old lines and then the new, each after its mark.
    pub fn as_diff(&self) -> String {
        let marked =
            |mark, text: &str| text.split('\n').map(|line| format!("{mark} {line}\n")).collect::<String>();
        marked('-', &self.old_text) + &marked('+', &self.new_text)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FileFacts {
    pub name: String,
    pub mime_type: String,
    pub size: u64,
    /// It changes whenever the file does.
    pub stamp: String,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FileContent {
    Text(Lines),
    Pdf(PdfText),
    Folder(Listing),
    Other(OtherFile),
    /// Its bytes are the reply's artifact.
    Image {
        mime_type: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        size: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        version: Option<String>,
        /// Its own width and height, if the artifact is smaller.
        #[serde(skip_serializing_if = "Option::is_none")]
        scaled_from: Option<(u32, u32)>,
    },
    /// The artifacts are in the order of the images here.
    Several {
        files: Vec<FileOfSeveral>,
        #[serde(skip_serializing_if = "Option::is_none")]
        cursor: Option<String>,
    },
}

impl FileContent {
    pub fn has_more(&self) -> bool {
        match self {
            Self::Text(Lines { cursor, .. })
            | Self::Pdf(PdfText { cursor, .. })
            | Self::Folder(Listing { cursor, .. })
            | Self::Several { cursor, .. } => cursor.is_some(),
            Self::Image { .. } | Self::Other(_) => false,
        }
    }
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct FileOfSeveral {
    pub path: String,
    #[serde(flatten)]
    pub content: Option<FileContent>,
    /// Why there is no content.
    pub error: Option<Error>,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Lines {
    /// With the file's own line ends, and without its BOM.
    pub content: String,
    pub start_line: u64,
    pub end_line: u64,
    /// The whole file's, in bytes.
    pub size: u64,
    /// Given when these lines were made from a document.
    pub mime_type: Option<String>,
    /// Given when the file starts with a BOM.
    pub encoding: Option<String>,
    /// The whole file's, for `if_version`. Older daemons give none.
    pub version: Option<String>,
    /// Given when the file goes on.
    pub cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PdfText {
    pub content: String,
    pub start_page: u64,
    pub end_page: u64,
    pub pages: u64,
    /// Those that are the reply's artifacts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scanned_pages: Vec<u64>,
    pub mime_type: String,
    pub size: u64,
    pub version: String,
    pub cursor: Option<String>,
}

/// A file that can only be had whole.
#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct OtherFile {
    pub mime_type: String,
    pub size: u64,
    pub version: String,
    /// Why it has no content, if it is binary.
    pub binary: Option<String>,
    /// Why it has none, if it should have had some.
    pub error: Option<Error>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct Listing {
    pub entries: Vec<FolderEntry>,
    pub total_entries: usize,
    pub cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct FolderEntry {
    pub name: String,
    pub kind: EntryKind,
    /// A file's, in bytes.
    pub size: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    File,
    Folder,
    Link,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Found {
    pub matches: Vec<Match>,
    /// Says which files the pattern could not be tried on.
    pub not_searched: Option<String>,
    /// Given when the search stopped before the end.
    pub cursor: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Match {
    pub path: String,
    pub line: Option<u64>,
    /// The lines just above, as far as an earlier match does not show them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub before: Vec<String>,
    /// The line. Of a long one, the part around the match, with `…` where it is cut.
    pub text: Option<String>,
    /// The lines just below, up to the next match.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct FileChange {
    #[serde(flatten)]
    pub written: Option<Written>,
}

impl TaskOutput for FileChange {}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct Written {
    pub bytes: usize,
    pub created: bool,
    /// Where an edit starts.
    pub line: Option<usize>,
    /// How many passages `replace_all` replaced.
    pub replaced: Option<usize>,
}
