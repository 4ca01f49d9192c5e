//! A device's file as a whole: its two addresses, and its bytes.

use std::{ops::Range, sync::Arc};

use longarm_ledger::{devices::Device, links::Links};
use longarm_protocol::{
    Result, WorkspaceId,
    stream::{ByteStream, FilePart, Source},
    tools::{FileDownload, FileFacts},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const RESOURCE_PREFIX: &str = "longarm://files/";

/// A chat's Markdown must not take any part of an address for its own.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-');

pub struct RemoteFile {
    pub facts: FileFacts,
    pub(crate) path: String,
    pub(crate) workspace: String,
    pub(crate) device: Arc<Device>,
    pub(crate) links: Arc<Links>,
}

impl RemoteFile {
    pub async fn read(&self, range: Range<u64>) -> Result<ByteStream> {
        let (workspace, path, stamp) = (self.workspace.clone(), self.path.clone(), self.facts.stamp.clone());
        let part = FilePart { workspace, path, stamp, start: range.start, length: range.end - range.start };
        self.links.open(&self.device, Source::File(part)).await
    }
}

/// For a person who is signed in to the console.
pub fn download_url(public_url: &str, workspace: WorkspaceId, path: &str) -> String {
    format!("{public_url}/workspaces/{workspace}/download?path={}", utf8_percent_encode(path, ESCAPED))
}

/// For a host's `resources/read`.
pub(crate) fn resource_uri(workspace: WorkspaceId, path: &str) -> String {
    format!("{RESOURCE_PREFIX}{workspace}/{}", utf8_percent_encode(path, ESCAPED))
}

pub fn file_of_resource(uri: &str) -> Option<FileDownload> {
    let (workspace, path) = uri.strip_prefix(RESOURCE_PREFIX)?.split_once('/')?;
    Some(FileDownload {
        workspace_id: workspace.parse().ok()?,
        path: percent_decode_str(path).decode_utf8().ok()?.into(),
    })
}
