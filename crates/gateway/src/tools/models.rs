//! The tools for conversations with local models. A model session is a peer; its history lives on the device.

use longarm_protocol::{
    Fields, PeerId, Result, budget, refuse,
    tools::{
        Chat, ModelSetup, SessionCompact, SessionDelete, SessionGet, SessionSend, SessionStart, TaskStart,
        Tool,
    },
};

use super::{
    Call,
    call::{PAGE_ROWS, page},
    plan::{NewPeer, Plan},
};
use crate::peers::{self, Kind};

pub async fn start(call: Call, arguments: SessionStart) -> Result<Fields> {
    call.run(call.plan(&arguments).await?.opening(new_session(arguments.model, arguments.title))).await
}

pub async fn send(call: Call, arguments: SessionSend) -> Result<Fields> {
    check_words("message", &arguments.message)?;
    call.run(plan_on_session(&call, arguments.session_id, &arguments).await?).await
}

pub async fn compact(call: Call, arguments: SessionCompact) -> Result<Fields> {
    call.run(plan_on_session(&call, arguments.session_id, &arguments).await?).await
}

pub async fn chat(call: Call, arguments: Chat) -> Result<Fields> {
    check_words("prompt", &arguments.prompt)?;
    call.run(call.plan(&arguments).await?).await
}

pub async fn start_task(mut call: Call, arguments: TaskStart) -> Result<Fields> {
    check_words("prompt", &arguments.prompt)?;
    call.task.wait_seconds.get_or_insert(0.0);
    let ModelSetup { reload, max_output_tokens, .. } = arguments.setup;
    let sets_up = arguments.title.is_some()
        || arguments.setup != ModelSetup { reload, max_output_tokens, ..ModelSetup::default() };
    let plan = match (arguments.session_id, arguments.model.clone()) {
        (None, Some(model)) => call.plan(&arguments).await?.opening(new_session(model, arguments.title)),
        (Some(id), None) if !sets_up => plan_on_session(&call, id, &arguments).await?,
        (Some(_), _) => refuse!(
            InvalidArgument,
            "A session keeps its model and settings. With session_id, pass only prompt, files, images, reload and max_output_tokens."
        ),
        (None, None) => refuse!(InvalidArgument, "Pass session_id, or a model from list_models."),
    };
    call.run(plan).await
}

pub async fn delete(call: Call, arguments: SessionDelete) -> Result<Fields> {
    let plan = match (arguments.session_id, arguments.all) {
        (Some(id), false) => plan_on_session(&call, id, &arguments).await?.closing(),
        (None, true) => call.plan(&arguments).await?,
        _ => refuse!(InvalidArgument, "Pass either session_id or all: true."),
    };
    call.run(plan).await
}

pub async fn get(call: Call, arguments: SessionGet) -> Result<Fields> {
    let Some(id) = arguments.session_id else { return list(&call, &arguments).await };
    let peer = peers::get(&call.gateway, call.account(), id, Kind::Model).await?;
    if peer.closed {
        return Err(peer.kind.closed());
    }
    call.ask(call.plan_on(peer, &arguments).await?).await
}

/// From the gateway's own records, so it works while a device is offline.
async fn list(call: &Call, arguments: &SessionGet) -> Result<Fields> {
    let names_device = call.device.device_id.is_some() || call.device.device_name.is_some();
    let filter = peers::Filter {
        kind: Some(Kind::Model),
        device_id: if names_device { Some(call.plan(arguments).await?.device.id) } else { None },
        before: budget::parse_cursor(arguments.cursor.as_deref())?,
        ..Default::default()
    };
    let row = |peer: &peers::Peer| {
        let mut summary = peer.summary();
        let title = summary.shift_remove("name");
        summary.extend(title.map(|title| ("title".into(), title)));
        (peer.id, summary)
    };
    let open = peers::list(&call.gateway.db, call.account(), filter, PAGE_ROWS).await?;
    Ok(page("sessions", open.iter().map(row).collect(), budget::PAGE))
}

fn new_session(model: String, title: Option<String>) -> NewPeer {
    NewPeer { kind: Kind::Model, runtime: model, name: title, workflow_id: None }
}

async fn plan_on_session(call: &Call, id: PeerId, arguments: &impl Tool) -> Result<Plan> {
    call.plan_on(peers::get(&call.gateway, call.account(), id, Kind::Model).await?, arguments).await
}

fn check_words(name: &str, words: &str) -> Result<()> {
    if words.trim().is_empty() {
        refuse!(InvalidArgument, "{name} is empty. Say what the model should do.");
    }
    Ok(())
}
