use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::rules::label;
use super::{Nothing, Paging};
use crate::{Access, AgentChoices, DeviceId, TaskId, WorkspaceId};
super::tools! {
    /// Start here. Lists the user's paired computers: whether each is online, its coding agents, and its
    /// workspaces (the folders you may work in) with the workspace_id that other tools take.
    #[tool(
        name = "list_devices", title = "List computers", kind = Local, effect = Reads, output = DeviceList,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ListDevices {
        /// From the previous page.
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Use when a call fails or seems lost. Checks each link from this chat to the agents, names the first broken
    /// one, and lists the last calls that arrived.
    #[tool(
        name = "connection_diagnostics", title = "Check the connection", kind = LocalAsking<Nothing>, effect = Reads, output = Diagnosis,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ConnectionDiagnostics {
        pub ai_session_id: Option<crate::AiSessionId>,
    }
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct DeviceList {
    pub devices: Vec<ListedDevice>,
    #[serde(flatten)]
    pub paging: Paging,
    pub next: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ListedDevice {
    pub device_id: DeviceId,
    pub device_name: String,
    pub remark: Option<String>,
    pub online: bool,
    pub os: String,
    pub agents: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub agent_choices: BTreeMap<String, AgentChoices>,
    pub workspaces: Vec<ListedWorkspace>,
    pub workspaces_left_out: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub model_servers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mcp_servers: Vec<String>,
    pub sandbox: String,
    pub problem: Option<String>,
    #[serialize_always]
    pub last_seen: Option<DateTime<Utc>>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ListedWorkspace {
    pub workspace_id: WorkspaceId,
    pub path: String,
    pub access: Access,
    pub branch: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    pub first_broken: Option<&'static str>,
    pub checks: Vec<ChainCheck>,
    pub scopes: Vec<&'static str>,
    pub device_id: Option<DeviceId>,
    pub device_name: Option<String>,
    pub recent_calls: Vec<RecentCall>,
    pub next: String,
}

#[derive(Debug, Serialize)]
pub struct ChainCheck {
    pub check: &'static str,
    pub ok: bool,
    pub detail: String,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct RecentCall {
    pub at: DateTime<Utc>,
    pub tool: String,
    pub milliseconds: i64,
    pub task_id: Option<TaskId>,
    pub error_code: Option<String>,
}
