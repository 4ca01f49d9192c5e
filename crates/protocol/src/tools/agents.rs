use super::{
    FileParameter, GivenInput, Nothing, PeerListing, PeerTurn, Resumables,
    rules::{label, words},
};
use crate::{ApprovalId, PeerId, TaskId, WorkspaceId};

super::tools! {
    /// The quickest way to hand work to a coding agent: starts a new peer, which knows nothing of this chat, and
    /// sends its first message. Returns a task as agent_send_peer does. Send follow-ups to its peer_id with
    /// agent_send_peer.
    #[tool(
        name = "agent_send", title = "Give a coding agent a job", kind = RoutedTask, effect = Acts, output = PeerTurn,
        scope = Some(Agents), also = [], access = Some(Ask),
        summary = Request(message), card = true, can_wait = true, prose = true,
    )]
    pub struct AgentSend {
        pub workspace_id: WorkspaceId,
        #[schemars(transform = words)]
        pub message: String,
        /// From list_devices; by default the project's last. A local model works too, but has no tools.
        #[schemars(transform = label, length(max = 200))]
        pub agent: Option<String>,
        /// From agent_choices in list_devices, as is effort.
        #[schemars(transform = label, length(max = 400))]
        pub model: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = label)]
        pub effort: Option<String>,
        /// It may look and change nothing.
        #[serde(default)]
        pub read_only: bool,
        /// A label within an AI session; usually left out.
        #[schemars(transform = label, length(max = 200))]
        pub workflow_id: Option<String>,
        /// As for shell_run.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub local_ports: Vec<u16>,
        /// It changes nothing until the user accepts its plan.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub plan_first: bool,
        /// As for agent_create_peer.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = label)]
        pub resume: Option<String>,
        /// Files of the chat.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub attachments: Vec<FileParameter>,
    }

    /// Starts a lasting conversation (a peer) with a coding agent in a workspace, sends nothing yet, and returns
    /// its peer_id for agent_send_peer. agent_send does both in one call.
    #[tool(
        name = "agent_create_peer", title = "Start a coding agent", kind = RoutedTask, effect = Adds, output = PeerTurn,
        scope = Some(Agents), also = [], access = Some(Ask),
        summary = Object(agent), card = false, prose = false,
    )]
    pub struct AgentCreatePeer {
        pub workspace_id: WorkspaceId,
        /// From list_devices; by default the project's last. A local model works too, but has no tools.
        #[schemars(transform = label, length(max = 200))]
        pub agent: Option<String>,
        /// A label to find it by.
        #[schemars(transform = label, length(max = 200))]
        pub name: Option<String>,
        /// From agent_choices in list_devices, as is effort.
        #[schemars(transform = label, length(max = 400))]
        pub model: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = label)]
        pub effort: Option<String>,
        /// It may look and change nothing.
        #[serde(default)]
        pub read_only: bool,
        /// The agent's own id of a conversation to go on with, from agent_list_peers.
        #[schemars(transform = label)]
        pub resume: Option<String>,
        /// A label within an AI session; usually left out.
        #[schemars(transform = label, length(max = 200))]
        pub workflow_id: Option<String>,
    }

    /// Sends a message to an existing peer, which remembers earlier ones, and waits for its turn. Returns a task:
    /// status, what the agent said (output), its activity and changed files. If it is queued or running, follow it
    /// with task_status and do not send again. To redirect it meanwhile, use task_input.
    #[tool(
        name = "agent_send_peer", title = "Message a coding agent", kind = RoutedTask, effect = Acts, output = PeerTurn,
        scope = Some(Agents), also = [Read if files, Read if images], access = Some(Ask),
        summary = Request(message), card = true, can_wait = true, prose = true,
    )]
    pub struct AgentSendPeer {
        pub workspace_id: WorkspaceId,
        pub peer_id: PeerId,
        #[schemars(transform = words)]
        pub message: String,
        /// The one that the peer was created with, if any.
        #[schemars(transform = label, length(max = 200))]
        pub workflow_id: Option<String>,
        /// Text or documents on the computer to attach: absolute paths, or relative to the workspace.
        #[serde(default)]
        pub files: Vec<String>,
        /// Images to attach, by path as for files.
        #[serde(default)]
        pub images: Vec<String>,
        /// As for shell_run.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub local_ports: Vec<u16>,
        /// Holds from now on, as does effort.
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = label, length(max = 400))]
        pub model: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        #[schemars(transform = label)]
        pub effort: Option<String>,
        /// It changes nothing until the user accepts its plan.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub plan_first: bool,
        /// Files of the chat.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub attachments: Vec<FileParameter>,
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

    /// What task_input becomes for a turn.
    #[tool(
        name = "agent_input", title = "Steer or answer an agent", kind = InnerTask, effect = Acts, output = GivenInput,
        scope = Some(Agents), also = [], access = Some(Ask),
        summary = Request(text), card = false, prose = false,
    )]
    pub struct AgentInput {
        pub task_id: TaskId,
        pub text: String,
        pub question_id: Option<ApprovalId>,
    }

    /// What an agent says and does between turns. The device begins it.
    #[tool(
        name = "agent_follow_up", title = "The agent went on by itself", kind = InnerTask, effect = Acts, output = PeerTurn,
        scope = Some(Agents), also = [], access = Some(Ask),
        summary = Title, card = false, prose = true,
    )]
    pub struct AgentFollowUp {}
}
