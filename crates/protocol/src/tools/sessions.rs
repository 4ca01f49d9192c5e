use chrono::{DateTime, Utc};
use serde::Serialize;
use serde_with::skip_serializing_none;

use super::rules::{label, prose, verbatim};
use super::{ListedPeer, Paging, TaskLine, TurnInBrief};
use crate::AiSessionId;
use crate::WorkspaceId;

super::tools! {
    /// Names this chat's work so that another chat can find and resume it. It starts no agent or model, and is
    /// optional. Returns an ai_session_id to pass on later calls.
    #[tool(
        name = "start_ai_session", title = "Name this work", kind = Local, effect = Adds, output = NamedSession,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct StartAiSession {
        #[schemars(transform = label, length(max = 200))]
        pub title: Option<String>,
        #[schemars(transform = prose)]
        pub goal: Option<String>,
    }

    /// Lists earlier chats' AI sessions, newest first, for resume_ai_session.
    #[tool(
        name = "list_ai_sessions", title = "Find earlier work", kind = Local, effect = Reads, output = SessionList,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ListAiSessions {
        /// Words to find in titles, goals, peer names and folders.
        #[schemars(transform = verbatim, length(max = 400))]
        pub query: Option<String>,
        /// From the previous page.
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Lets this chat use another AI session's peers, and returns a recap: goal, workspaces, peers, last turns and
    /// open tasks. Works while the computer is offline.
    #[tool(
        name = "resume_ai_session", title = "Carry on earlier work", kind = Local, effect = Adds, output = Recap,
        scope = None, also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ResumeAiSession {
        pub ai_session_id: AiSessionId,
    }
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct NamedSession {
    pub ai_session_id: AiSessionId,
    pub title: Option<String>,
    pub goal: Option<String>,
    pub next: &'static str,
}

#[derive(Debug, Serialize)]
pub struct SessionList {
    pub ai_sessions: Vec<ListedSession>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct ListedSession {
    pub ai_session_id: AiSessionId,
    pub title: Option<String>,
    pub goal: Option<String>,
    pub created_at: DateTime<Utc>,
    pub open_peers: i64,
    pub folders: Vec<String>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize)]
pub struct Recap {
    #[serde(flatten)]
    pub session: NamedSession,
    pub workflows: Vec<String>,
    pub last_turns: Vec<TurnInBrief>,
    pub workspaces: Vec<UsedWorkspace>,
    pub more_workspaces: Option<String>,
    pub peers: Vec<ListedPeer>,
    pub more_peers: Option<String>,
    pub open_tasks: Vec<TaskLine>,
    pub more_open_tasks: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct UsedWorkspace {
    pub workspace_id: WorkspaceId,
    pub path: String,
    pub device_name: String,
    pub online: bool,
}
