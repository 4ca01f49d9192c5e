//! The tools for conversations with local models. A model session is a peer; its history lives on the device.

use longarm_ledger::peers::{self, Kind};
use longarm_protocol::{
    PeerId, Result, budget, refuse,
    tools::{
        ModelSessions, ModelSetup, SessionCompact, SessionDelete, SessionGet, SessionSend, SessionStart,
        TaskStart, Tool,
    },
};

use crate::{
    call::Call,
    handlers::{Handle, Route},
    paging::{PAGE_ROWS, page},
    plan::{NewPeer, Plan},
    view,
};

impl Route for SessionStart {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        Ok(call.plan(&self).await?.opening(new_session(self.model, self.title)))
    }
}

impl Route for SessionSend {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        plan_on_session(call, self.session_id, &self).await
    }
}

impl Route for SessionCompact {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        plan_on_session(call, self.session_id, &self).await
    }
}

impl Route for TaskStart {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        let ModelSetup { reload, max_output_tokens, .. } = self.setup;
        let sets_up = self.title.is_some()
            || self.setup != ModelSetup { reload, max_output_tokens, ..ModelSetup::default() };
        let mut plan = match (self.session_id, self.model.clone()) {
            (None, Some(model)) => call.plan(&self).await?.opening(new_session(model, self.title)),
            (Some(id), None) if !sets_up => plan_on_session(call, id, &self).await?,
            (Some(_), _) => refuse!(
                InvalidArgument,
                "A session keeps its model and settings. With session_id, pass only prompt, files, images, reload and max_output_tokens."
            ),
            (None, None) => refuse!(InvalidArgument, "Pass session_id, or a model from list_models."),
        };
        plan.usual_wait_seconds = Some(0.0);
        Ok(plan)
    }
}

impl Route for SessionDelete {
    async fn route(self, call: &Call<'_>) -> Result<Plan> {
        match (self.session_id, self.all) {
            (Some(id), false) => Ok(plan_on_session(call, id, &self).await?.closing()),
            (None, true) => call.plan(&self).await,
            _ => refuse!(InvalidArgument, "Pass either session_id or all: true."),
        }
    }
}

impl Handle for SessionGet {
    async fn handle(self, call: &Call<'_>) -> Result<ModelSessions> {
        if let Some(id) = self.session_id {
            return call
                .ask::<Self>(plan_on_session(call, id, &self).await?)
                .await
                .map(|one| ModelSessions::One(one.into()));
        }
        // From the gateway's own records, so it works while a device is offline.
        let filter = peers::Filter {
            kind: Some(Kind::Model),
            device_id: call.stated_device().await?,
            before: budget::parse_cursor(self.cursor.as_deref())?,
            ..Default::default()
        };
        let open = call.ledger.peers.list(call.account(), filter, PAGE_ROWS).await?;
        let (sessions, paging) = page(open.iter().map(|peer| (peer.id, view::peer(peer))), budget::PAGE);
        Ok(ModelSessions::Open { sessions, paging })
    }
}

fn new_session(model: String, title: Option<String>) -> NewPeer {
    NewPeer { kind: Kind::Model, runtime: model, name: title, workflow_id: None }
}

async fn plan_on_session(call: &Call<'_>, id: PeerId, arguments: &impl Tool) -> Result<Plan> {
    call.plan_on(call.get_peer(id, Kind::Model).await?, arguments).await
}
