//! The places that an account's notifications go to.

use chrono::{DateTime, Utc};
use longarm_protocol::{AccountId, Code, GrantId, Result, refuse};
use serde::Deserialize;
use sqlx::{PgConnection, PgPool};
use url::Url;
use uuid::Uuid;

use super::{Event, email, webhook};
use crate::state::Gateway;

const MAX_CHANNELS: i64 = 10;
const MAX_ADDRESS_BYTES: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, sqlx::Type)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "text", rename_all = "snake_case")]
pub enum Kind {
    Ntfy,
    Webhook,
    Email,
    /// A host's, made through MCP Events.
    Subscription,
}

pub struct Channel {
    pub id: Uuid,
    pub account_id: AccountId,
    pub kind: Kind,
    pub address: String,
    /// A webhook's signing secret, or an ntfy access token.
    pub(super) secret: Option<String>,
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
            $before + " id, account_id, kind, address, secret, events, with_content, grant_id, busy_until, failures, last_error, last_sent_at " + $after
            $(, $argument)*
        )
    };
}
pub(super) use query_channels;

pub struct NewChannel<'a> {
    pub kind: Kind,
    pub address: &'a str,
    /// For an ntfy topic that needs one.
    pub access_token: &'a str,
    pub events: Vec<Event>,
    pub with_content: bool,
}

/// Adds a person's channel. For a webhook, returns the secret that will sign it.
pub async fn add(
    gateway: &Gateway,
    db: &mut PgConnection,
    account: AccountId,
    new: NewChannel<'_>,
) -> Result<Option<String>> {
    if new.events.is_empty() {
        refuse!(InvalidArgument, "Tick at least one thing to be told of.");
    }
    let (address, token) = (new.address.trim(), new.access_token.trim());
    if token.len() > MAX_ADDRESS_BYTES || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        refuse!(InvalidArgument, "That is no ntfy access token. Copy it again; it starts with tk_.");
    }
    let (address, secret) = match new.kind {
        Kind::Ntfy => (checked_topic(gateway, address)?, (!token.is_empty()).then(|| token.to_owned())),
        Kind::Webhook => (checked_url(gateway, address)?.into(), Some(webhook::generate_secret())),
        Kind::Email => (checked_mailbox(gateway, address)?, None),
        Kind::Subscription => refuse!(InvalidArgument, "Only an app can subscribe. Choose another kind."),
    };
    let added = sqlx::query!(
        "INSERT INTO channels (id, account_id, kind, address, secret, events, with_content)
         SELECT $1, $2, $3, $4, $5, $6, $7 FROM channels WHERE account_id = $2 AND grant_id IS NULL HAVING count(*) < $8",
        Uuid::now_v7(),
        account.0,
        new.kind as _,
        address,
        secret,
        new.events as _,
        new.with_content,
        MAX_CHANNELS
    )
    .execute(db)
    .await?;
    if added.rows_affected() == 0 {
        refuse!(Conflict, "An account can have {MAX_CHANNELS} channels. Remove one first.");
    }
    Ok(secret.filter(|_| new.kind == Kind::Webhook))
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
