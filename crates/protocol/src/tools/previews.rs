use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Nothing, OnDevice, rules::positive};
use crate::WorkspaceId;

super::tools! {
    /// Gives the user a link to a web server that a task or agent of the workspace is running.
    #[tool(
        name = "preview_open", title = "Open a preview", kind = LocalAsking<RunningServer>, effect = Adds, output = OnDevice<PreviewLink>,
        scope = Some(Shell), also = [], access = Some(Ask),
        summary = Title, card = false, prose = false,
    )]
    pub struct PreviewOpen {
        pub workspace_id: WorkspaceId,
        /// Needed if several listen.
        #[schemars(transform = positive)]
        pub port: Option<u16>,
    }

    /// Shows you a page of such a server, with its console errors and failed requests.
    #[tool(
        name = "preview_screenshot", title = "Look at a page", kind = Query, effect = Adds, output = Screenshot,
        scope = Some(Shell), also = [], access = Some(Ask),
        summary = Object(path), card = false, prose = false,
    )]
    pub struct PreviewScreenshot {
        pub workspace_id: WorkspaceId,
        #[schemars(transform = positive)]
        pub port: Option<u16>,
        pub path: Option<String>,
        /// Default 1280; a phone is 390.
        #[schemars(transform = positive)]
        pub width: Option<u32>,
        #[serde(default)]
        pub full_page: bool,
    }

    /// What a person's yes on a preview's page becomes.
    #[tool(
        name = "preview_allow_host", title = "Allow a host for a project", kind = InnerTask, effect = Ends, output = Nothing,
        scope = Some(Shell), also = [Approve], access = Some(Ask),
        summary = Object(host), card = false, prose = false,
    )]
    pub struct PreviewAllowHost {
        pub workspace_id: WorkspaceId,
        pub host: String,
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct RunningServer {
    pub port: u16,
    pub project: String,
    /// Those that the project is allowed.
    pub hosts: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct PreviewLink {
    pub url: String,
    pub port: u16,
    /// Those from which its page has been kept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocked_hosts: Vec<String>,
    pub next: String,
}

/// The image is the reply's artifact.
#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Screenshot {
    pub url: String,
    pub title: String,
    pub http_status: Option<u16>,
    pub width: u32,
    pub height: u32,
    /// Given when the page goes on below the image.
    pub page_height: Option<u32>,
    pub console_errors: Vec<String>,
    pub failed_requests: Vec<String>,
    pub next: Option<String>,
}
