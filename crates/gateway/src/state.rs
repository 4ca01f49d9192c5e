//! What the fronts share: the settings, and the layers below.

use std::{ops::Deref, sync::Arc};

use chrono::{DateTime, Utc};
use longarm_calls::{Calls, view::Views};
use longarm_identity::{Callers, grants, oauth::access_tokens::Issuer};
use longarm_ledger::Ledger;
use longarm_protocol::{AccountId, GrantId, Result};
use longarm_store::{PgPool, Workers, signals::Signals};
use tokio_util::sync::CancellationToken;

use crate::{
    observe::Observer,
    outbound::Outbound,
    preview_origins::{Listeners, PreviewOrigins},
    settings::Settings,
};

#[derive(Clone)]
pub struct Gateway(pub(crate) Arc<State>);

pub struct State {
    pub(crate) settings: Settings,
    /// With no trailing slash.
    pub public_url: String,
    pub db: PgPool,
    pub(crate) preview_origins: PreviewOrigins,
    /// Taken by whoever serves.
    pub(crate) preview_listeners: tokio::sync::Mutex<Listeners>,
    pub(crate) started_at: DateTime<Utc>,
    pub(crate) signals: Signals,
    pub(crate) issuer: Issuer,
    pub(crate) callers: Callers,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) calls: Calls,
    pub(crate) outbound: Arc<Outbound>,
    pub(crate) observer: Observer,
    pub(crate) workers: Workers,
    pub(crate) stopping: CancellationToken,
}

impl Deref for Gateway {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Gateway {
    pub(crate) fn views(&self) -> Views<'_> {
        Views { ledger: &self.ledger, public_url: &self.public_url }
    }

    /// Revokes the account's grant, so that it holds on this gateway before the caller is answered.
    pub(crate) async fn revoke(&self, id: GrantId, account: AccountId) -> Result<()> {
        grants::revoke(&self.db, id, Some(account)).await?;
        self.enforce_rights(Some(account)).await
    }

    /// Acts on the revoked grants and removed devices of one account, or of all.
    pub(crate) async fn enforce_rights(&self, account: Option<AccountId>) -> Result<()> {
        self.callers.forget();
        self.ledger.enforce_rights(account).await
    }
}
