//! The places that an account's notifications go to.

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, Code, GrantId, Result, refuse};
use serde::{Deserialize, Serialize};
use sqlx::{PgConnection, PgPool};
use url::Url;
use uuid::Uuid;

use super::{Event, email, push, webhook};
use crate::{state::Gateway, words};

const MAX_CHANNELS: i64 = 10;
const MAX_ADDRESS_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Kind {
    Ntfy,
    Webhook,
    Email,
    /// Web Push, to one browser.
    Push,
    /// A host's, made through MCP Events.
    Subscription,
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(formatter)
    }
}

pub struct Channel {
    pub id: Uuid,
    pub account_id: AccountId,
    pub kind: Kind,
    pub address: String,
    /// A webhook's signing secret, an ntfy access token, or a browser's push keys.
    pub(super) secret: Option<String>,
    pub user_agent: Option<String>,
    pub events: Vec<Event>,
    pub with_content: bool,
    pub grant_id: Option<GrantId>,
    pub(super) busy_until: DateTime<Utc>,
    pub(super) failures: i32,
    pub last_error: Option<String>,
    pub last_sent_at: Option<DateTime<Utc>>,
}

/// A statement that gives [`Channel`]s. Their columns go between its two parts.
macro_rules! query_channels {
    ($before:literal, $after:literal $(, $argument:expr)*) => {
        sqlx::query_as!(
            $crate::notify::channels::Channel,
            $before + " id, account_id, kind, address, secret, user_agent, events, with_content, grant_id, busy_until, failures, last_error, last_sent_at " + $after
            $(, $argument)*
        )
    };
}
pub(super) use query_channels;

pub struct NewChannel<'a> {
    pub kind: Kind,
    pub address: &'a str,
    /// The token of an ntfy topic that needs one, or a browser's push keys.
    pub access_token: &'a str,
    pub user_agent: &'a str,
    pub events: Vec<Event>,
    pub with_content: bool,
}

impl Channel {
    pub fn has_secret(&self) -> bool {
        self.secret.is_some()
    }

    pub fn name(&self) -> String {
        let host = || {
            Url::parse(&self.address)
                .ok()
                .and_then(|url| Some(url.host_str()?.to_owned()))
                .unwrap_or_default()
        };
        match self.kind {
            Kind::Ntfy => format!("ntfy on {}", host()),
            Kind::Webhook => format!("Webhook to {}", host()),
            Kind::Email => format!("E-mail to {}", self.address),
            Kind::Push => {
                format!("Push to {}", words::browser(self.user_agent.as_deref().unwrap_or_default()))
            }
            Kind::Subscription => format!("Wakes a chat through {}", host()),
        }
    }
}

impl NewChannel<'_> {
    /// Its address and its secret.
    fn checked(&self, gateway: &Gateway) -> Result<(String, Option<String>)> {
        if self.events.is_empty() {
            refuse!(InvalidArgument, "Tick at least one thing to be told of.");
        }
        let (address, token) =
            (self.address.trim(), Some(self.access_token.trim()).filter(|token| !token.is_empty()));
        let is_unfit = |token: &str| {
            token.len() > MAX_ADDRESS_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic())
        };
        Ok(match self.kind {
            Kind::Ntfy if token.is_some_and(is_unfit) => {
                refuse!(InvalidArgument, "That is no ntfy access token. Copy it again; it starts with tk_.")
            }
            Kind::Ntfy => (checked_topic(gateway, address)?, token.map(Into::into)),
            Kind::Webhook => (checked_url(gateway, address)?.into(), None),
            Kind::Email => (checked_mailbox(gateway, address)?, None),
            Kind::Push if token.and_then(push::keys).is_none() => {
                refuse!(
                    InvalidArgument,
                    "This browser did not subscribe. Turn its scripts on, and try again."
                )
            }
            Kind::Push => (checked_url(gateway, address)?.into(), token.map(Into::into)),
            Kind::Subscription => refuse!(InvalidArgument, "Only an app can subscribe. Choose another kind."),
        })
    }
}

/// Adds a person's channel, in place of one for the same browser. For a webhook, returns the secret that will sign it.
pub async fn add(
    gateway: &Gateway,
    db: &mut PgConnection,
    account: AccountId,
    new: NewChannel<'_>,
) -> Result<Option<String>> {
    let (address, secret) = new.checked(gateway)?;
    let signing_secret = (new.kind == Kind::Webhook).then(webhook::generate_secret);
    sqlx::query!(
        "DELETE FROM channels WHERE account_id = $1 AND kind = 'push' AND address = $2",
        account.0,
        address
    )
    .execute(&mut *db)
    .await?;
    let added = sqlx::query!(
        "INSERT INTO channels (id, account_id, kind, address, secret, events, with_content, user_agent)
         SELECT $1, $2, $3, $4, $5, $6, $7, $9 FROM channels WHERE account_id = $2 AND grant_id IS NULL HAVING count(*) < $8",
        Uuid::now_v7(),
        account.0,
        new.kind as _,
        address,
        secret.or(signing_secret.clone()),
        new.events as _,
        new.with_content,
        MAX_CHANNELS,
        (new.kind == Kind::Push).then_some(new.user_agent)
    )
    .execute(db)
    .await?;
    if added.rows_affected() == 0 {
        refuse!(Conflict, "An account can have {MAX_CHANNELS} channels. Remove one first.");
    }
    Ok(signing_secret)
}

/// What waited for it is sent at once. With no new token, an ntfy topic keeps its own while it stays on its server.
pub async fn change(gateway: &Gateway, channel: &Channel, mut new: NewChannel<'_>) -> Result<()> {
    new.kind = channel.kind;
    if channel.kind == Kind::Push {
        (new.address, new.access_token) = (&channel.address, channel.secret.as_deref().unwrap_or_default());
    }
    let ((address, secret), origin) =
        (new.checked(gateway)?, |address| Url::parse(address).ok().map(|url| url.origin()));
    let kept = channel
        .secret
        .clone()
        .filter(|_| channel.kind == Kind::Webhook || origin(&address) == origin(&channel.address));
    sqlx::query!(
        "UPDATE channels SET address = $2, secret = $3, events = $4, with_content = $5, last_error = NULL WHERE id = $1",
        channel.id,
        address,
        secret.or(kept),
        new.events as _,
        new.with_content
    )
    .execute(&gateway.db)
    .await?;
    end_pause(&gateway.db, channel).await
}

pub(super) async fn end_pause(db: &PgPool, channel: &Channel) -> Result<()> {
    sqlx::query!(
        "UPDATE channels SET busy_until = now(), failures = 0 WHERE id = $1 AND $2",
        channel.id,
        channel.failures > 0
    )
    .execute(db)
    .await?;
    Ok(())
}

pub(super) fn checked_url(gateway: &Gateway, address: &str) -> Result<Url> {
    let Some(url) = Url::parse(address).ok().filter(|url| url.as_str().len() <= MAX_ADDRESS_BYTES) else {
        refuse!(
            InvalidArgument,
            "Give a whole URL, starting with https://, of up to {MAX_ADDRESS_BYTES} bytes."
        );
    };
    gateway.outbound.check(&url).map_err(|refusal| Code::InvalidArgument.because(refusal.message))?;
    Ok(url)
}

fn checked_topic(gateway: &Gateway, address: &str) -> Result<String> {
    match checked_url(gateway, address)? {
        url if url.path() == "/" => {
            refuse!(InvalidArgument, "Add the topic to the URL, as in {url}my-topic.")
        }
        url => Ok(url.into()),
    }
}

fn checked_mailbox(gateway: &Gateway, address: &str) -> Result<String> {
    if !gateway.settings.notifications.can_send_email() {
        return Err(Code::InvalidArgument.because(email::NO_SERVER));
    }
    match address.parse::<lettre::Address>() {
        Ok(address) => Ok(address.to_string()),
        Err(_) => refuse!(InvalidArgument, "Give one e-mail address, such as you@example.com."),
    }
}

pub async fn list(db: &PgPool, account: AccountId) -> Result<Vec<Channel>> {
    let list = query_channels!(
        "SELECT",
        "FROM channels WHERE account_id = $1 AND (expires_at IS NULL OR expires_at > now()) ORDER BY grant_id NULLS FIRST, id",
        account.0
    );
    Ok(list.fetch_all(db).await?)
}

pub async fn get(db: &PgPool, account: AccountId, id: Uuid) -> Result<Channel> {
    let get = query_channels!("SELECT", "FROM channels WHERE id = $1 AND account_id = $2", id, account.0);
    let channel = get.fetch_optional(db).await?;
    channel.ok_or_else(|| Code::NotFound.because("There is no such channel. It may have been removed."))
}

/// Removes the channel, if the account has it, with whatever waits to be sent there.
pub async fn remove(db: &PgPool, account: AccountId, id: Uuid) -> Result<()> {
    sqlx::query!(
        "WITH removed AS (DELETE FROM channels WHERE id = $1 AND account_id = $2 RETURNING id)
         DELETE FROM outbox WHERE channel_id IN (SELECT id FROM removed)",
        id,
        account.0
    )
    .execute(db)
    .await?;
    Ok(())
}
