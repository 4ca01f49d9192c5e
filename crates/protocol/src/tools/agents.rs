use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Highlights, ModelAnswer, Nothing, PeerListing, Resumables, Shortfall, TaskOutput,
    rules::{label, words},
};
use crate::{PeerId, WorkspaceId};

super::tools! {
    /// The quickest way to hand work to a coding agent: starts a new peer, which knows nothing of this chat, and
    /// sends its first message. Returns a task as agent_send_peer does. Send follow-ups to its peer_id with
    /// agent_send_peer, since each call of this tool starts afresh.
    #[tool(
        name = "agent_send", title = "Give a coding agent a job", kind = RoutedTask, effect = Acts, output = PeerTurn,
        scope = Some(Agents), also = [], access = Some(Ask),
        summary = Request(message), card = true, prose = true,
    )]
    pub struct AgentSend {
        pub workspace_id: WorkspaceId,
        #[schemars(transform = words)]
        pub message: String,
        /// From list_devices; optional if it lists only one. A local model works too, but has no tools.
        #[schemars(transform = label, length(max = 200))]
        pub agent: Option<String>,
        /// The agent's model, if not its default.
        #[schemars(transform = label, length(max = 400))]
        pub model: Option<String>,
        /// It may look and change nothing.
        #[serde(default)]
        pub read_only: bool,
        /// Your label for one thread of work. Only with an AI session; usually left out.
        #[schemars(transform = label, length(max = 200))]
        pub workflow_id: Option<String>,
        /// As for shell_run.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub local_ports: Vec<u16>,
    }

    /// Starts a lasting conversation (a peer) with a coding agent in a workspace, sends nothing yet, and returns
    /// its peer_id for agent_send_peer. agent_send does both in one call. On agent_unavailable choose an agent from
    /// list_devices; on agent_auth_required pass the sign-in command on to the user.
    #[tool(
        name = "agent_create_peer", title = "Start a coding agent", kind = RoutedTask, effect = Adds, output = Nothing,
        scope = Some(Agents), also = [], access = Some(Ask),
        summary = Object(agent), card = false, prose = false,
    )]
    pub struct AgentCreatePeer {
        pub workspace_id: WorkspaceId,
        /// From list_devices; optional if it lists only one. A local model works too, but has no tools.
        #[schemars(transform = label, length(max = 200))]
        pub agent: Option<String>,
        /// A label to find it by.
        #[schemars(transform = label, length(max = 200))]
        pub name: Option<String>,
        /// The agent's model, if not its default.
        #[schemars(transform = label, length(max = 400))]
        pub model: Option<String>,
        /// It may look and change nothing.
        #[serde(default)]
        pub read_only: bool,
        /// The agent's own id of a conversation to go on with, from agent_list_peers.
        #[schemars(transform = label)]
        pub resume: Option<String>,
        /// Your label for one thread of work. Only with an AI session; usually left out.
        #[schemars(transform = label, length(max = 200))]
        pub workflow_id: Option<String>,
    }

    /// Sends a message to an existing peer, which remembers earlier ones, and waits for its turn. Returns a task:
    /// status, what the agent said (output), its activity and changed files. If it is queued or running, follow it
    /// with task_status and do not send again. If it needs_approval, show the user approval.url. On
    /// binding_mismatch make the call that the error names; on peer_closed or peer_lost start a new peer.
    #[tool(
        name = "agent_send_peer", title = "Message a coding agent", kind = RoutedTask, effect = Acts, output = PeerTurn,
        scope = Some(Agents), also = [Read if files, Read if images], access = Some(Ask),
        summary = Request(message), card = true, prose = true,
    )]
    pub struct AgentSendPeer {
        pub workspace_id: WorkspaceId,
        pub peer_id: PeerId,
        #[schemars(transform = words)]
        pub message: String,
        /// The one that the peer was created with, if any.
        #[schemars(transform = label, length(max = 200))]
        pub workflow_id: Option<String>,
        /// Text files on the computer to attach: absolute paths, or relative to the workspace.
        #[serde(default)]
        pub files: Vec<String>,
        /// Images to attach, by path as for files.
        #[serde(default)]
        pub images: Vec<String>,
        /// As for shell_run.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub local_ports: Vec<u16>,
    }

    /// Lists open peers, newest first. With workspace_id, also the conversations begun in a terminal there that
    /// agent_create_peer can resume. With peer_id, that peer's transcript.
    #[tool(
        name = "agent_list_peers", title = "List peers", kind = LocalAsking<Resumables>, effect = Reads, output = PeerListing,
        scope = Some(Agents), also = [], access = Some(Ask),
        summary = Title, card = false, prose = false,
    )]
    pub struct AgentListPeers {
        pub workspace_id: Option<WorkspaceId>,
        pub peer_id: Option<PeerId>,
        /// From the previous page.
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Ends a peer for good: cancels its unfinished turns and stops its agent. Idle peers sleep by themselves, so
    /// use it only when the work is over.
    #[tool(
        name = "agent_close_peer", title = "Close a peer", kind = RoutedTask, effect = Ends, output = Nothing,
        scope = Some(Agents), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct AgentClosePeer {
        pub peer_id: PeerId,
    }
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PeerTurn {
    pub sandboxed: Option<bool>,
    /// The latest of its tool calls.
    pub activity: Option<Vec<String>>,
    pub tool_calls: Option<usize>,
    /// The latest of the requests that it was refused.
    pub denied: Option<Vec<String>>,
    /// An agent gives only the `context`. A local model in an agent's place gives nothing but this.
    #[serde(flatten)]
    pub answer: ModelAnswer,
    pub stopped_early: Option<String>,
}

impl TaskOutput for PeerTurn {
    fn highlights(&self) -> Highlights {
        let of_answer = self.answer.highlights();
        let shortfall = match (&self.stopped_early, &self.denied) {
            (Some(_), _) => Some(Shortfall::StoppedEarly),
            (None, Some(_)) => Some(Shortfall::Denied),
            (None, None) => of_answer.shortfall,
        };
        Highlights { shortfall, ..of_answer }
    }
}
