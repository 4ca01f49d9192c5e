//! The page on which a person says where notifications go.

use askama::Template;
use axum::{Form, extract::State};
use longarm_identity::{
    attempts::Limit,
    grants::{self, Grant},
    push_key::PushKey,
};
use serde::Deserialize;
use uuid::Uuid;

use super::{Frame, Ids, words};
use crate::{
    notify::{
        self, Event,
        channels::{self, Channel, Kind, NewChannel},
    },
    state::Gateway,
    web::{PageResult, SignedIn, Visitor, done, done_with},
};

const PAGE: &str = "/notifications";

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
    push_key: String,
}

impl Notifications {
    fn name(&self, channel: &Channel) -> String {
        let app = self.grants.iter().find(|grant| Some(grant.id) == channel.grant_id);
        app.map_or_else(|| channel.name(), |app| format!("{}: {}", app.name, channel.name()))
    }
}

pub async fn show(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    let (db, account) = (&gateway.db, person.account_id);
    let (channels, grants) = (channels::list(db, account).await?, grants::list(db, Some(account)).await?);
    let push_key = PushKey::get(db).await?.public;
    Frame::new(&person, "/notifications").around(|frame| Notifications {
        frame,
        channels,
        grants,
        can_send_email: gateway.settings.notifications.can_send_email(),
        fresh_topic: format!("longarm-{:020x}", rand::random::<u128>() >> 48),
        push_key,
    })
}

#[derive(Deserialize)]
pub struct Fields {
    kind: Kind,
    #[serde(default)]
    address: String,
    #[serde(default)]
    access_token: String,
    // A ticked box is sent, and another is not.
    approval: Option<String>,
    ended: Option<String>,
    offline: Option<String>,
    content: Option<String>,
}

impl Fields {
    fn as_channel<'a>(&'a self, visitor: &'a Visitor) -> NewChannel<'a> {
        let boxes = [
            (&self.approval, Event::NeedsApproval),
            (&self.approval, Event::NeedsInput),
            (&self.ended, Event::Ended),
            (&self.offline, Event::Offline),
        ];
        NewChannel {
            kind: self.kind,
            address: &self.address,
            access_token: &self.access_token,
            user_agent: &visitor.user_agent,
            events: boxes
                .into_iter()
                .filter(|(ticked, _)| ticked.is_some())
                .map(|(_, event)| event)
                .collect(),
            with_content: self.content.is_some(),
        }
    }
}

pub async fn add(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Form(form): Form<Fields>,
) -> PageResult {
    let mut transaction = person.while_signed_in(&gateway.db).await?;
    let secret =
        channels::add(&gateway, &mut transaction, person.account_id, form.as_channel(&visitor)).await?;
    transaction.commit().await?;
    let more =
        if secret.is_some() { " This secret signs it. Copy it now: it is shown only once." } else { "" };
    Ok(done_with(PAGE, format!("Added. Send a test to see that it works.{more}"), secret))
}

pub async fn change(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Ids(id): Ids<Uuid>,
    Form(form): Form<Fields>,
) -> PageResult {
    let channel = channels::get(&gateway.db, person.account_id, id).await?;
    channels::change(&gateway, &channel, form.as_channel(&visitor)).await?;
    Ok(done(PAGE, "Saved. Send a test to see that it works."))
}

pub async fn test(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<Uuid>) -> PageResult {
    let channel = channels::get(&gateway.db, person.account_id, id).await?;
    if channel.kind == Kind::Subscription {
        return Err(super::missing().into());
    }
    TESTS.count(&gateway.db, &person.account_id.to_string()).await?;
    notify::send_test(&gateway, &channel).await?;
    Ok(done(PAGE, format!("{}: the test was sent.", channel.name())))
}

pub async fn remove(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<Uuid>) -> PageResult {
    let channel = channels::get(&gateway.db, person.account_id, id).await?;
    channels::remove(&gateway.db, person.account_id, id).await?;
    Ok(done(PAGE, format!("{} is removed.", channel.name())))
}
