//! Channels that hosts make for themselves, through MCP Events. They last while their grant does and they are renewed.

use chrono::{DateTime, TimeDelta, Utc};
use longarm_calls::catalogue;
use longarm_identity::{Caller, secret};
use longarm_protocol::{AiSessionId, Code, DeviceId, PeerId, Result, TaskId, refuse};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use uuid::Uuid;

use super::{Event, channels, http::SUBSCRIPTION_HEADER, webhook};
use crate::{outbound, state::Gateway};

const MAX_SUBSCRIPTIONS: i64 = 100;
const SHORTEST: TimeDelta = TimeDelta::minutes(1);
const LONGEST: TimeDelta = TimeDelta::days(7);
const USUAL: TimeDelta = TimeDelta::days(1);
const MAX_ECHO_BYTES: usize = 4096;

/// Narrows a subscription. Each one that is given must match.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Filter {
    task_id: Option<TaskId>,
    peer_id: Option<PeerId>,
    ai_session_id: Option<AiSessionId>,
    device_id: Option<DeviceId>,
}

/// What makes two requests of one grant the same subscription.
pub struct Subscription<'a> {
    pub caller: &'a Caller,
    pub event: Event,
    pub filter: Filter,
    pub url: &'a str,
}

pub enum Outcome {
    Active {
        expires_at: DateTime<Utc>,
    },
    /// The callback did not prove that it wants the events.
    Unverified {
        reason: String,
    },
}

impl Subscription<'_> {
    pub fn id(&self) -> Uuid {
        let key = json!([self.caller.grant_id, self.event, self.filter, self.url]);
        Uuid::new_v5(&self.caller.account_id.0, key.to_string().as_bytes())
    }

    /// Starts or renews it. The callback is verified whenever its secret is new to us.
    pub async fn start(
        &self,
        gateway: &Gateway,
        secret: &str,
        lifetime: Option<TimeDelta>,
    ) -> Result<Outcome> {
        let Some(key) = webhook::key(secret) else {
            refuse!(InvalidArgument, "delivery.secret must be whsec_ and the base64 of 24 to 64 bytes.");
        };
        let url = channels::checked_url(gateway, self.url)?;
        let tools = catalogue().seen_with(self.caller.scopes);
        self.check_filter(gateway, &tools).await?;
        let known = match channels::get(&gateway.db, self.caller.account_id, self.id()).await {
            Err(error) if error.code == Code::NotFound => None,
            known => known?.secret,
        };
        if known.as_deref() != Some(secret)
            && let Err(error) = self.verify(gateway, &url, &key).await
        {
            return Ok(Outcome::Unverified { reason: error.message });
        }
        let expires_at = Utc::now() + lifetime.unwrap_or(USUAL).clamp(SHORTEST, LONGEST);
        self.store(gateway, secret, &tools, expires_at, known.is_none()).await?;
        Ok(Outcome::Active { expires_at })
    }

    pub async fn end(&self, gateway: &Gateway) -> Result<()> {
        channels::remove(&gateway.db, self.caller.account_id, self.id()).await
    }

    /// A wrong id would leave the host waiting for an event that cannot come.
    async fn check_filter(&self, gateway: &Gateway, tools: &[&str]) -> Result<()> {
        let (account, Filter { task_id, peer_id, ai_session_id, device_id }) =
            (self.caller.account_id, &self.filter);
        if self.event == Event::Offline && (task_id.is_some() || peer_id.is_some() || ai_session_id.is_some())
        {
            refuse!(InvalidArgument, "device.offline takes only device_id.");
        }
        if let Some(id) = *task_id
            && !tools.contains(&&*gateway.ledger.tasks.get(account, id).await?.tool)
        {
            refuse!(
                NotAllowed,
                "That task is outside this grant's scopes. The user must connect again and grant more."
            );
        }
        if let Some(id) = *peer_id
            && gateway.ledger.peers.find(account, id).await?.is_none()
        {
            refuse!(NotFound, "There is no peer {id}. Find it with agent_list_peers.");
        }
        if let Some(id) = *ai_session_id {
            gateway.ledger.sessions.check(account, id).await?;
        }
        if let Some(id) = *device_id {
            gateway.ledger.devices.get(account, id).await?;
        }
        Ok(())
    }

    async fn verify(&self, gateway: &Gateway, url: &Url, key: &[u8]) -> Result<()> {
        let challenge = secret::generate("challenge");
        let body = json!({ "type": "verification", "challenge": challenge });
        let request =
            gateway.outbound.request(Method::POST, url)?.header(SUBSCRIPTION_HEADER, self.id().to_string());
        let response = outbound::send(webhook::signed(request, key, Uuid::new_v4(), &body)).await?;
        match serde_json::from_slice::<Value>(&outbound::read(response, MAX_ECHO_BYTES).await?) {
            Ok(echo) if echo["challenge"] == challenge => Ok(()),
            _ => refuse!(NotAllowed, "It did not echo the challenge."),
        }
    }

    async fn store(
        &self,
        gateway: &Gateway,
        secret: &str,
        tools: &[&str],
        expires_at: DateTime<Utc>,
        is_new: bool,
    ) -> Result<()> {
        let mut transaction = gateway.db.begin().await?;
        // The lock makes a revocation at this moment either refuse the subscription or find it.
        let stored = sqlx::query!(
            "INSERT INTO channels (id, account_id, grant_id, kind, address, secret, events, tools, task_id, peer_id, ai_session_id, device_id, expires_at)
             SELECT $1, account_id, id, 'subscription', $3, $4, ARRAY[$5], $6, $7, $8, $9, $10, $11 FROM grants g
             WHERE id = $2 AND revoked_at IS NULL
               AND (SELECT count(*) FROM channels WHERE account_id = g.account_id AND id <> $1 AND expires_at > now()) < $12
             FOR SHARE
             ON CONFLICT (id) DO UPDATE SET secret = $4, tools = $6, expires_at = $11",
            self.id(),
            self.caller.grant_id as _,
            self.url,
            secret,
            self.event as _,
            tools as _,
            self.filter.task_id as _,
            self.filter.peer_id as _,
            self.filter.ai_session_id as _,
            self.filter.device_id as _,
            expires_at,
            MAX_SUBSCRIPTIONS
        )
        .execute(&mut *transaction)
        .await?;
        if stored.rows_affected() == 0 {
            refuse!(RateLimited, "An account can have {MAX_SUBSCRIPTIONS} subscriptions. End one first.");
        }
        if is_new && self.filter.task_id.is_some() {
            // A host learns a task's id only after it has begun, so the event may be past already.
            sqlx::query!(
                "WITH t AS MATERIALIZED (SELECT id, device_id, approval, finished_at FROM tasks WHERE id = $3 FOR SHARE)
                 INSERT INTO outbox (channel_id, event, device_id, task_id, approval)
                 SELECT $1, $2, device_id, id, CASE WHEN finished_at IS NULL THEN approval END FROM t
                 WHERE CASE $2 WHEN 'task.ended' THEN finished_at IS NOT NULL ELSE finished_at IS NULL AND approval IS NOT NULL END",
                self.id(),
                self.event as _,
                self.filter.task_id as _
            )
            .execute(&mut *transaction)
            .await?;
        }
        Ok(transaction.commit().await?)
    }
}
