//! Keeps one chat's messages from reaching another chat's agent.

use longarm_ledger::{peers::Peer, sessions::Sessions};
use longarm_protocol::{AiSessionId, Result, WorkspaceId, refuse};

/// Where a send says that it comes from.
pub struct Claim<'a> {
    pub workspace_id: WorkspaceId,
    pub stated_session: Option<AiSessionId>,
    /// The session of the host's conversation.
    pub conversation: Option<AiSessionId>,
    pub workflow_id: Option<&'a str>,
}

pub async fn check(sessions: &Sessions, peer: &Peer, claim: Claim<'_>) -> Result<()> {
    if let Some(bound) = peer.workspace_id.filter(|&bound| bound != claim.workspace_id) {
        refuse!(
            BindingMismatch,
            "workspace_id differs from the peer's. Call agent_send_peer again with workspace_id \"{bound}\"."
        );
    }
    if let Some(bound) = peer.ai_session_id {
        let in_session = match (claim.stated_session, claim.conversation) {
            (Some(stated), _) => stated == bound,
            (None, Some(own)) => own == bound || sessions.has_joined(own, bound).await?,
            (None, None) => peer.session_given,
        };
        if !in_session && claim.stated_session.is_none() && claim.conversation.is_some() {
            refuse!(
                BindingMismatch,
                "ai_session_id differs: the peer belongs to another chat. If the user wants to carry that work on here, \
                 call resume_ai_session with ai_session_id \"{bound}\", then send again."
            );
        }
        if !in_session {
            refuse!(
                BindingMismatch,
                "ai_session_id differs from the peer's. Call agent_send_peer again with ai_session_id \"{bound}\"."
            );
        }
    }
    match (peer.workflow_id.as_deref(), claim.workflow_id) {
        (Some(bound), stated) if stated != Some(bound) => {
            refuse!(
                BindingMismatch,
                "workflow_id differs from the peer's. Call agent_send_peer again with workflow_id {bound:?}."
            )
        }
        (None, Some(_)) => {
            refuse!(
                BindingMismatch,
                "The peer was created with no workflow_id. Call agent_send_peer again without workflow_id."
            )
        }
        _ => Ok(()),
    }
}
