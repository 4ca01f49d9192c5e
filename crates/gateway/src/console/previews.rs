//! A preview's link: the way in, the warning before a project's first, and the hosts that its page was kept from.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use longarm_ledger::previews::Preview;
use longarm_protocol::{
    Code, PreviewId, Result, Status, WorkspaceId,
    tools::{PreviewAllowHost, PreviewOpen, RunningServer},
};
use serde::Deserialize;

use super::{Frame, Ids, missing, tools, words};
use crate::{
    http::status_of,
    previews::{ask_about, entrance},
    state::Gateway,
    web::{PageResult, SignedIn},
};

#[derive(Template)]
#[template(path = "console/preview.html")]
struct PreviewPage {
    frame: Frame,
    preview: Preview,
    server: Result<RunningServer>,
    blocked: Vec<String>,
    path: String,
}

#[derive(Deserialize)]
pub struct Destination {
    #[serde(default)]
    path: String,
}

#[derive(Deserialize)]
pub struct Allowed {
    host: String,
}

impl PreviewPage {
    async fn load(gateway: &Gateway, person: &SignedIn, id: PreviewId, path: String) -> Result<Self> {
        let preview = own(gateway, person, id).await?;
        let server = ask_about(&gateway.ledger, &preview).await.map(|(_, server)| server);
        let blocked = server.as_ref().map(|server| preview.blocked_beside(&server.hosts)).unwrap_or_default();
        Ok(Self { frame: Frame::new(person, "/"), preview, server, blocked, path })
    }

    fn show(self) -> PageResult {
        let status = self.server.as_ref().err().map(|error| status_of(error.code));
        Ok((status.unwrap_or_default(), crate::web::Page(self)).into_response())
    }
}

async fn own(gateway: &Gateway, person: &SignedIn, id: PreviewId) -> Result<Preview> {
    match gateway.ledger.previews.get(id).await {
        Ok(preview) if preview.account_id == person.account_id => Ok(preview),
        Err(error) if error.code != Code::NotFound => Err(error),
        _ => Err(missing()),
    }
}

/// Leads straight in, unless there is something to tell.
pub async fn open(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<PreviewId>,
    Query(Destination { path }): Query<Destination>,
) -> PageResult {
    let page = PreviewPage::load(&gateway, &person, id, path).await?;
    let PreviewPage { preview, server, blocked, path, .. } = &page;
    if server.is_err() || !preview.is_agreed || preview.has_news_of_hosts && !blocked.is_empty() {
        return page.show();
    }
    Ok(Redirect::to(&entrance(&gateway, &person, preview, path).await?).into_response())
}

pub async fn agree(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<PreviewId>,
    Form(Destination { path }): Form<Destination>,
) -> PageResult<Redirect> {
    let preview = own(&gateway, &person, id).await?;
    gateway.ledger.previews.agree(&preview).await?;
    Ok(Redirect::to(&entrance(&gateway, &person, &preview, &path).await?))
}

pub async fn hosts(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<PreviewId>) -> PageResult {
    PreviewPage::load(&gateway, &person, id, String::new()).await?.show()
}

pub async fn allow(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<PreviewId>,
    Form(Allowed { host }): Form<Allowed>,
) -> PageResult<Redirect> {
    let preview = own(&gateway, &person, id).await?;
    let allow = PreviewAllowHost { workspace_id: preview.workspace_id, host };
    let task = tools::finish(&gateway, &person, allow, tools::nothing()).await?.heading;
    let is_done = task.status == Status::Completed;
    Ok(Redirect::to(&if is_done {
        format!("{}/hosts", preview.page())
    } else {
        format!("/tasks/{}", task.task_id)
    }))
}

#[derive(Deserialize)]
pub struct Server {
    /// 0 is the workspace's only one.
    port: u16,
}

#[derive(Deserialize)]
struct Link {
    url: String,
}

pub async fn ask_for(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(workspace_id): Ids<WorkspaceId>,
    Form(Server { port }): Form<Server>,
) -> PageResult<Redirect> {
    tools::workspace(&gateway, &person, workspace_id).await?;
    let Link { url } =
        tools::ask(&gateway, &person, PreviewOpen { workspace_id, port: Some(port) }, tools::nothing())
            .await?;
    Ok(Redirect::to(&url))
}
