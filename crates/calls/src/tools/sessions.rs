//! The tools that name a chat's work, find it again and carry it to another chat.

use std::collections::BTreeSet;

use longarm_ledger::{peers, sessions, tasks::history};
use longarm_protocol::{
    AiSessionId, Result, Scope, WorkspaceId, budget, refuse,
    tools::{
        ListAiSessions, ListedSession, NamedSession, Recap, ResumeAiSession, SessionList, StartAiSession,
        UsedWorkspace,
    },
};
use serde::Serialize;

use crate::{
    call::Call,
    handlers::Handle,
    paging::{PAGE_ROWS, page},
    view,
};

const MAX_GOAL_WEIGHT: usize = 4_000;
const RECAP_TURNS: usize = 4;
const RECAP_TURN_WEIGHT: usize = 1_000;
const RECAP_LIST_WEIGHT: usize = 4_000;

impl Handle for StartAiSession {
    async fn handle(self, call: &Call<'_>) -> Result<NamedSession> {
        let (sessions, title, goal) = (&call.ledger.sessions, self.title.as_deref(), self.goal.as_deref());
        if goal.is_some_and(|goal| budget::weight(goal) > MAX_GOAL_WEIGHT) {
            refuse!(
                TooLarge,
                "goal is over the limit of about {} characters. Sum it up.",
                MAX_GOAL_WEIGHT / 2
            );
        }
        // A chat's first name goes to its own session, which holds whatever it does without stating one.
        let ai_session_id = match call.conversation() {
            Some(own) if sessions.name(call.account(), own, title, goal).await? => own,
            conversation => {
                let id = AiSessionId::generate();
                sessions.name(call.account(), id, title, goal).await?;
                if let Some(own) = conversation {
                    sessions.join(own, id).await?;
                }
                id
            }
        };
        let next = "Pass this ai_session_id on later calls.";
        Ok(NamedSession { ai_session_id, title: self.title, goal: self.goal, next })
    }
}

impl Handle for ListAiSessions {
    async fn handle(self, call: &Call<'_>) -> Result<SessionList> {
        let words = self.query.iter().flat_map(|query| query.split_whitespace()).collect();
        let filter =
            sessions::Filter { words, before: budget::parse_cursor(self.cursor.as_deref())?, id: None };
        let found = call.ledger.sessions.list(call.account(), filter, PAGE_ROWS).await?;
        let (ai_sessions, paging) =
            page(found.into_iter().map(|session| (session.id, listed(session))), budget::PAGE);
        Ok(SessionList { ai_sessions, paging })
    }
}

fn listed(session: sessions::Session) -> ListedSession {
    ListedSession {
        ai_session_id: session.id,
        title: session.title.map(|title| title.0),
        goal: session.goal.map(|goal| goal.0),
        created_at: session.created_at,
        open_peers: session.open_peers,
        folders: session.folders,
    }
}

impl Handle for ResumeAiSession {
    async fn handle(self, call: &Call<'_>) -> Result<Recap> {
        let (sessions, ai_session_id) = (&call.ledger.sessions, self.ai_session_id);
        sessions.check(call.account(), ai_session_id).await?;
        let next = match call.conversation() {
            Some(own) => {
                sessions.join(own, ai_session_id).await?;
                "This chat can now use these peers with agent_send_peer."
            }
            None => "Pass this ai_session_id with each agent_send_peer to these peers.",
        };
        let filter = sessions::Filter { id: Some(ai_session_id), ..Default::default() };
        let stored = sessions.list(call.account(), filter, 1).await?.pop().map(listed);
        let (title, goal) = stored.map(|session| (session.title, session.goal)).unwrap_or_default();
        recap(call, NamedSession { ai_session_id, title, goal, next }).await
    }
}

/// Built from stored records alone, and only from those that the caller's scopes allow.
async fn recap(call: &Call<'_>, session: NamedSession) -> Result<Recap> {
    let (ledger, account, ai_session_id) = (call.ledger, call.account(), Some(session.ai_session_id));
    let tasks = |finished| {
        let filter = history::Filter {
            tools: Some(call.visible_tools()),
            ai_session_id,
            finished,
            ..Default::default()
        };
        ledger.tasks.list(account, filter, PAGE_ROWS)
    };
    let (recent, unfinished) = (tasks(None).await?, tasks(Some(false)).await?);
    let mut open_peers = Vec::new();
    if call.caller.scopes.contains(Scope::Agents) {
        open_peers = ledger
            .peers
            .list(account, peers::Filter { ai_session_id, ..Default::default() }, PAGE_ROWS)
            .await?;
    }
    let mut last_turns = Vec::new();
    for task in recent.iter().take(RECAP_TURNS).rev() {
        last_turns.push(call.views().turn(task, RECAP_TURN_WEIGHT).await?);
    }
    let used =
        open_peers.iter().map(|peer| peer.workspace_id).chain(recent.iter().map(|task| task.workspace_id));
    let used = used.flatten().collect();
    let workflows: BTreeSet<_> =
        open_peers.iter().take(8).filter_map(|peer| peer.workflow_id.as_deref().cloned()).collect();

    let (workspaces, more_workspaces) = shortened(describe_workspaces(call, used).await?, "list_devices");
    let (peers, more_peers) = shortened(open_peers.iter().map(view::peer).collect(), "agent_list_peers");
    let (open_tasks, more_open_tasks) = shortened(call.views().lines(unfinished).await?, "task_status");
    Ok(Recap {
        session,
        workflows: workflows.into_iter().collect(),
        last_turns,
        workspaces,
        more_workspaces,
        peers,
        more_peers,
        open_tasks,
        more_open_tasks,
    })
}

async fn describe_workspaces(call: &Call<'_>, ids: BTreeSet<WorkspaceId>) -> Result<Vec<UsedWorkspace>> {
    let mut described = Vec::new();
    for workspace_id in ids {
        let workspace = call.ledger.workspaces.get(call.account(), workspace_id).await?;
        let device = call.ledger.devices.get(call.account(), workspace.device_id).await?;
        let online = call.ledger.links.is_online(&device).await;
        described.push(UsedWorkspace {
            workspace_id,
            path: workspace.path.clone(),
            device_name: device.name.clone(),
            online,
        });
    }
    Ok(described)
}

/// The rows that fit in a recap, and where to find any others.
fn shortened<T: Serialize>(mut rows: Vec<T>, listing_tool: &str) -> (Vec<T>, Option<String>) {
    let left_out = rows.split_off(budget::count_within(&rows, RECAP_LIST_WEIGHT));
    (rows, (!left_out.is_empty()).then(|| format!("{listing_tool} lists the rest.")))
}
