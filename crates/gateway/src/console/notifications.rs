//! The page on which a person says where notifications go.

use askama::Template;
use axum::{Form, extract::State, response::Redirect};
use longarm_identity::{
    attempts::Limit,
    grants::{self, Grant},
};
use longarm_protocol::Result;
use serde::Deserialize;
use url::Url;
use uuid::Uuid;

use super::{Frame, Ids, words};
use crate::{
    notify::{
        self, Event,
        channels::{self, Channel, Kind, NewChannel},
    },
    state::Gateway,
    web::{PageResult, SignedIn},
};

const TESTS: Limit = Limit { what: "test messages", most: 20, minutes: 10 };

#[derive(Template)]
#[template(path = "console/notifications.html")]
struct Notifications {
    frame: Frame,
    channels: Vec<Channel>,
    grants: Vec<Grant>,
    can_send_email: bool,
    /// Whoever knows a topic can read it, so one that cannot be guessed is offered.
    fresh_topic: String,
    new_secret: Option<String>,
}

impl Notifications {
    fn name(&self, channel: &Channel) -> &str {
        match channel.kind {
            Kind::Ntfy => "ntfy",
            Kind::Webhook => "Webhook",
            Kind::Email => "E-mail",
            Kind::Subscription => self
                .grants
                .iter()
                .find(|grant| Some(grant.id) == channel.grant_id)
                .map_or("App", |grant| &grant.name),
        }
    }

    /// An app's callback address may be its secret.
    fn address(&self, channel: &Channel) -> String {
        let callback = Url::parse(&channel.address).ok().filter(|_| channel.kind == Kind::Subscription);
        callback.map_or_else(
            || channel.address.clone(),
            |url| format!("Wakes a chat through {}", url.host_str().unwrap_or_default()),
        )
    }
}

pub async fn show(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    page(&gateway, &person, None, None).await
}

async fn page(
    gateway: &Gateway,
    person: &SignedIn,
    outcome: Option<Result<String>>,
    new_secret: Option<String>,
) -> PageResult {
    let channels = channels::list(&gateway.db, person.account_id).await?;
    let grants = grants::list(&gateway.db, Some(person.account_id)).await?;
    Frame::new(person, "/notifications").after(outcome).around(|frame| Notifications {
        frame,
        channels,
        grants,
        can_send_email: gateway.settings.notifications.can_send_email(),
        fresh_topic: format!("longarm-{:020x}", rand::random::<u128>() >> 48),
        new_secret,
    })
}

#[derive(Deserialize)]
pub struct Fields {
    kind: Kind,
    address: String,
    #[serde(default)]
    access_token: String,
    // A ticked box is sent, and another is not.
    approval: Option<String>,
    ended: Option<String>,
    offline: Option<String>,
    content: Option<String>,
}

pub async fn add(State(gateway): State<Gateway>, person: SignedIn, Form(form): Form<Fields>) -> PageResult {
    let boxes = [
        (form.approval.clone(), Event::NeedsApproval),
        (form.approval, Event::NeedsInput),
        (form.ended, Event::Ended),
        (form.offline, Event::Offline),
    ];
    let new = NewChannel {
        kind: form.kind,
        address: &form.address,
        access_token: &form.access_token,
        events: boxes.into_iter().filter_map(|(ticked, event)| ticked.map(|_| event)).collect(),
        with_content: form.content.is_some(),
    };
    let mut transaction = person.while_signed_in(&gateway.db).await?;
    let added = channels::add(&gateway, &mut transaction, person.account_id, new).await;
    transaction.commit().await?;
    let secret = added.clone().ok().flatten();
    page(&gateway, &person, Some(added.map(|_| "Added. Send a test to see that it works.".into())), secret)
        .await
}

pub async fn test(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<Uuid>) -> PageResult {
    let channel = channels::get(&gateway.db, person.account_id, id).await?;
    if channel.kind == Kind::Subscription {
        return Err(super::missing().into());
    }
    TESTS.count(&gateway.db, &person.account_id.to_string()).await?;
    let sent = notify::send_test(&gateway, &channel).await;
    page(&gateway, &person, Some(sent.map(|()| "The test was sent.".into())), None).await
}

pub async fn remove(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<Uuid>,
) -> PageResult<Redirect> {
    channels::get(&gateway.db, person.account_id, id).await?;
    channels::remove(&gateway.db, person.account_id, id).await?;
    Ok(Redirect::to("/notifications"))
}
