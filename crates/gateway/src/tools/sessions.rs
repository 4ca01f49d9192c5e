//! The tools that name a chat's work, find it again and carry it to another chat.

use longarm_protocol::{
    AiSessionId, Fields, Result, Scope, budget, fields, fields_of, refuse,
    tools::{ListAiSessions, ResumeAiSession, StartAiSession},
};

use super::{
    Call,
    call::{PAGE_ROWS, page},
};
use crate::{devices, peers, sessions, tasks::history, workspaces};

const MAX_GOAL_WEIGHT: usize = 4_000;
const RECAP_TURNS: usize = 4;
const RECAP_TURN_WEIGHT: usize = 1_000;
const RECAP_LIST_WEIGHT: usize = 4_000;

pub async fn start(call: Call, arguments: StartAiSession) -> Result<Fields> {
    let (db, title, goal) = (&call.gateway.db, arguments.title.as_deref(), arguments.goal.as_deref());
    if goal.is_some_and(|goal| budget::weight(goal) > MAX_GOAL_WEIGHT) {
        refuse!(TooLarge, "goal is over the limit of about {} characters. Sum it up.", MAX_GOAL_WEIGHT / 2);
    }
    // A chat's first name goes to its own session, which holds whatever it does without stating one.
    let id = match call.conversation() {
        Some(own) if sessions::name(db, call.account(), own, title, goal).await? => own,
        conversation => {
            let id = AiSessionId::generate();
            sessions::name(db, call.account(), id, title, goal).await?;
            if let Some(own) = conversation {
                sessions::join(db, own, id).await?;
            }
            id
        }
    };
    Ok(
        fields! { "ai_session_id": id, "title": title, "goal": goal, "next": "Pass this ai_session_id on later calls." },
    )
}

pub async fn list(call: Call, arguments: ListAiSessions) -> Result<Fields> {
    let words = arguments.query.iter().flat_map(|query| query.split_whitespace()).collect();
    let filter =
        sessions::Filter { words, before: budget::parse_cursor(arguments.cursor.as_deref())?, id: None };
    let found = sessions::list(&call.gateway.db, call.account(), filter, PAGE_ROWS).await?;
    Ok(page(
        "ai_sessions",
        found.iter().map(|session| (session.id, fields_of(session))).collect(),
        budget::PAGE,
    ))
}

pub async fn resume(call: Call, arguments: ResumeAiSession) -> Result<Fields> {
    let id = arguments.ai_session_id;
    sessions::check(&call.gateway, call.account(), id).await?;
    let next = match call.conversation() {
        Some(own) => sessions::join(&call.gateway.db, own, id)
            .await
            .map(|()| "This chat can now use these peers with agent_send_peer.")?,
        None => "Pass this ai_session_id with each agent_send_peer to these peers.",
    };
    let mut answer = recap(&call, id).await?;
    answer.insert("next".into(), next.into());
    Ok(answer)
}

/// Built from stored records alone, and only from those that the caller's scopes allow.
async fn recap(call: &Call, id: AiSessionId) -> Result<Fields> {
    let (gateway, account, db) = (&call.gateway, call.account(), &call.gateway.db);
    let tasks = |unfinished| {
        let filter = history::Filter {
            tools: call.visible_tools(),
            ai_session_id: Some(id),
            unfinished,
            ..Default::default()
        };
        history::list(db, account, filter, PAGE_ROWS)
    };
    let (recent, unfinished) = (tasks(false).await?, tasks(true).await?);
    let mut open_peers = Vec::new();
    if call.caller.scopes.contains(Scope::Agents) {
        open_peers = peers::list(
            db,
            account,
            peers::Filter { ai_session_id: Some(id), ..Default::default() },
            PAGE_ROWS,
        )
        .await?;
    }

    let mut folders = Vec::new();
    let used =
        open_peers.iter().map(|peer| peer.workspace_id).chain(recent.iter().map(|task| task.workspace_id));
    for id in used.flatten().collect::<std::collections::BTreeSet<_>>() {
        let workspace = workspaces::get(gateway, account, id).await?;
        let device = devices::get(gateway, account, workspace.device_id).await?;
        let online = devices::is_online(gateway, &device).await;
        folders.push(fields! { "workspace_id": id, "path": workspace.path, "device_name": device.name, "online": online });
    }
    let (mut last_turns, mut open_tasks) = (Vec::new(), Vec::new());
    for task in recent.iter().take(RECAP_TURNS).rev() {
        last_turns.push(history::turn(gateway, task, RECAP_TURN_WEIGHT).await?);
    }
    for task in &unfinished {
        open_tasks.push(history::line(gateway, task).await?);
    }
    let workflows: std::collections::BTreeSet<_> =
        open_peers.iter().take(8).filter_map(|peer| peer.workflow_id.as_deref()).collect();

    let summary =
        sessions::list(db, account, sessions::Filter { id: Some(id), ..Default::default() }, 1).await?.pop();
    let mut recap = summary.map_or_else(
        Fields::new,
        |session| fields! { "ai_session_id": id, "title": session.title, "goal": session.goal },
    );
    recap.extend(fields! { "workflows": workflows, "last_turns": last_turns });
    let peer_lines = open_peers.iter().map(peers::Peer::summary).collect();
    for (name, mut rows, rest) in [
        ("workspaces", folders, "list_devices"),
        ("peers", peer_lines, "agent_list_peers"),
        ("open_tasks", open_tasks, "task_status"),
    ] {
        let left_out = rows.split_off(budget::count_within(&rows, RECAP_LIST_WEIGHT));
        recap.insert(name.into(), rows.into());
        if !left_out.is_empty() {
            recap.insert(format!("more_{name}"), format!("{rest} lists the rest.").into());
        }
    }
    Ok(recap)
}
