//! The keys that sign access tokens. They live in the database, so replicas share them.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};
use axum::{Json, extract::State};
use jsonwebtoken::{
    Algorithm, EncodingKey,
    jwk::{Jwk, JwkSet, PublicKeyUse},
};
use longarm_protocol::{AccountId, Result};
use sqlx::{PgExecutor, PgPool};
use uuid::Uuid;

use super::{access_tokens::LIFETIME, error::OAuthResult};
use crate::{Gateway, signals};

pub(super) const ALGORITHM: Algorithm = Algorithm::ES256;

#[derive(sqlx::FromRow)]
pub(super) struct Key {
    pub id: Uuid,
    private_key: Vec<u8>,
}

impl Key {
    pub fn private(&self) -> EncodingKey {
        EncodingKey::from_ec_der(&self.private_key)
    }

    pub fn public(&self) -> Jwk {
        let mut public = Jwk::from_encoding_key(&self.private(), ALGORITHM).expect("a stored key is valid");
        public.common.key_id = Some(self.id.to_string());
        public.common.public_key_use = Some(PublicKeyUse::Signature);
        public
    }
}

/// The key to sign with. The first is made when it is needed.
pub(super) async fn current(db: &PgPool) -> sqlx::Result<Key> {
    loop {
        match sqlx::query_as("SELECT * FROM signing_keys WHERE retired_at IS NULL").fetch_optional(db).await?
        {
            Some(key) => return Ok(key),
            None => add(db).await?,
        }
    }
}

/// The keys whose tokens may still be in use.
pub(super) async fn live(db: &PgPool) -> sqlx::Result<Vec<Key>> {
    let live = "SELECT * FROM signing_keys WHERE retired_at IS NULL OR retired_at > now() - $1";
    sqlx::query_as(live).bind(LIFETIME).fetch_all(db).await
}

async fn add(db: impl PgExecutor<'_>) -> sqlx::Result<()> {
    let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).and_then(|pair| pair.to_pkcs8v1());
    let key = key.expect("the system gives random numbers");
    let add =
        sqlx::query("INSERT INTO signing_keys (id, private_key) VALUES ($1, $2) ON CONFLICT DO NOTHING");
    add.bind(Uuid::now_v7()).bind(key.as_ref()).execute(db).await.map(drop)
}

/// Signs with a new key from now on. Tokens of the old keys last out their hour, unless `revoke_old`.
pub async fn rotate(db: &PgPool, revoke_old: bool) -> Result<()> {
    let mut transaction = db.begin().await?;
    let retire = if revoke_old {
        "DELETE FROM signing_keys"
    } else {
        "UPDATE signing_keys SET retired_at = now() WHERE retired_at IS NULL"
    };
    sqlx::query(retire).execute(&mut *transaction).await?;
    add(&mut *transaction).await?;
    // Any account's signal makes gateways drop all the tokens that they have verified.
    signals::announce(&mut *transaction, AccountId(Uuid::nil())).await?;
    Ok(transaction.commit().await?)
}

pub(super) async fn publish(State(gateway): State<Gateway>) -> OAuthResult<Json<JwkSet>> {
    current(&gateway.db).await?;
    Ok(Json(JwkSet { keys: live(&gateway.db).await?.iter().map(Key::public).collect() }))
}

pub(super) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query("DELETE FROM signing_keys WHERE retired_at < now() - $1").bind(LIFETIME).execute(db).await?;
    Ok(())
}
