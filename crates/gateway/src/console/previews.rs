//! A preview's link: the way in, the warning before a project's first, and the hosts that its page was kept from.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use longarm_calls::{Host, Outcome};
use longarm_ledger::previews::Preview;
use longarm_protocol::{
    Code, Fields, PreviewId, Result, Status,
    tools::{PreviewAllowHost, RunningServer},
};
use serde::Deserialize;

use super::{Frame, Ids, caller, missing, words};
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
    let outcome =
        gateway.calls.invoke_typed(&caller(&person), allow, Fields::new(), Host::default()).await.outcome;
    match outcome {
        Outcome::Refused(error) => Err(error.into()),
        Outcome::Task(task) if task.heading.status != Status::Completed => {
            Ok(Redirect::to(&format!("/tasks/{}", task.heading.task_id)))
        }
        _ => Ok(Redirect::to(&format!("{}/hosts", preview.page()))),
    }
}
