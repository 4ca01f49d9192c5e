//! The keys that sign access tokens. They live in the database, so replicas share them.

use chrono::TimeDelta;
use jsonwebtoken::{
    Algorithm, EncodingKey,
    jwk::{Jwk, JwkSet, PublicKeyUse},
};
use longarm_protocol::{AccountId, Result};
use longarm_store::signals;
use sqlx::{PgExecutor, PgPool};
use uuid::Uuid;

/// How long an access token lasts, and so how long a retired key is kept.
pub const TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(1);

pub(super) const ALGORITHM: Algorithm = Algorithm::ES256;

pub struct Key {
    pub(super) id: Uuid,
    private_key: Vec<u8>,
}

impl Key {
    pub(super) fn private(&self) -> EncodingKey {
        EncodingKey::from_ec_der(&self.private_key)
    }

    pub(super) fn public(&self) -> Jwk {
        let mut public = Jwk::from_encoding_key(&self.private(), ALGORITHM).expect("a stored key is valid");
        public.common.key_id = Some(self.id.to_string());
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        public
    }
}

/// The key to sign with. The first is made when it is needed.
pub async fn current(db: &PgPool) -> Result<Key> {
    loop {
        let find = sqlx::query_as!(Key, "SELECT id, private_key FROM signing_keys WHERE retired_at IS NULL");
        match find.fetch_optional(db).await? {
            Some(key) => return Ok(key),
            None => add(db).await?,
        }
    }
}

/// The keys whose tokens may still be in use.
pub(super) async fn live(db: &PgPool) -> sqlx::Result<Vec<Key>> {
    let live = sqlx::query_as!(
        Key,
        "SELECT id, private_key FROM signing_keys WHERE retired_at IS NULL OR retired_at > now() - $1::interval",
        TOKEN_LIFETIME as _
    );
    live.fetch_all(db).await
}

async fn add(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    let add = sqlx::query!(
        "INSERT INTO signing_keys (id, private_key) VALUES ($1, $2) ON CONFLICT DO NOTHING",
        Uuid::now_v7(),
        crate::secret::generate_signing_key()
    );
    add.execute(db).await.map(drop)
}

/// Signs with a new key from now on. Tokens of the old keys last out their hour, unless `revoke_old`.
pub async fn rotate(db: &PgPool, revoke_old: bool) -> Result<()> {
    let mut transaction = db.begin().await?;
    let retire = if revoke_old {
        sqlx::query!("DELETE FROM signing_keys")
    } else {
        sqlx::query!("UPDATE signing_keys SET retired_at = now() WHERE retired_at IS NULL")
    };
    retire.execute(&mut *transaction).await?;
    add(&mut *transaction).await?;
    // Any account's signal makes gateways drop all the tokens that they have verified.
    signals::announce(&mut *transaction, AccountId(Uuid::nil())).await?;
    Ok(transaction.commit().await?)
}

/// The public halves, for anyone who checks a token.
pub async fn published(db: &PgPool) -> Result<JwkSet> {
    current(db).await?;
    Ok(JwkSet { keys: live(db).await?.iter().map(Key::public).collect() })
}

pub(super) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query!("DELETE FROM signing_keys WHERE retired_at < now() - $1::interval", TOKEN_LIFETIME as _)
        .execute(db)
        .await?;
    Ok(())
}
