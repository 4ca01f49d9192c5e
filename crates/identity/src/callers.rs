//! The caller that a bearer token stands for.

use std::sync::Arc;

use longarm_protocol::{AccountId, GrantId, Result, Scopes};
use longarm_store::Cache;
use sqlx::PgPool;

use crate::{oauth::access_tokens::Issuer, secret};

#[derive(Clone)]
pub struct Caller {
    pub account_id: AccountId,
    /// Absent for the person in the console.
    pub grant_id: Option<GrantId>,
    pub scopes: Scopes,
}

pub struct Callers {
    db: PgPool,
    issuer: Issuer,
    known: Cache<secret::Hash, Caller>,
}

impl Callers {
    pub fn new(db: PgPool, issuer: Issuer) -> Self {
        Self { db, issuer, known: Cache::default() }
    }

    /// An access token or a long-lived one is checked in full only when it is not cached.
    pub async fn authenticate(&self, bearer: &str) -> Result<Option<Arc<Caller>>> {
        let hash = secret::hash(bearer);
        self.known.get(hash, || self.find(bearer, hash)).await
    }

    /// Has every token checked again.
    pub fn forget(&self) {
        self.known.clear();
    }

    async fn find(&self, bearer: &str, hash: secret::Hash) -> sqlx::Result<Option<Caller>> {
        let Some(claims) = self.issuer.verify(&self.db, bearer).await? else {
            return sqlx::query_as!(
                Caller,
                "UPDATE grants SET last_used_at = now() WHERE token_hash = $1 AND revoked_at IS NULL
                 RETURNING account_id, id AS grant_id, scopes",
                &hash[..]
            )
            .fetch_optional(&self.db)
            .await;
        };
        sqlx::query_as!(
            Caller,
            r#"UPDATE grants SET last_used_at = now()
               WHERE id = $1 AND account_id = $2 AND token_hash IS NULL AND revoked_at IS NULL
                 AND string_to_array($3, ' ') <@ string_to_array(scopes, ' ')
               RETURNING account_id, id AS grant_id, $3 AS "scopes!""#,
            claims.grant_id.0,
            claims.sub.0,
            claims.scope
        )
        .fetch_optional(&self.db)
        .await
    }
}
