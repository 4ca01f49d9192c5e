//! The key by which push services know this gateway (VAPID, RFC 8292). It never changes, since subscriptions are bound to it.

use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::*;
use chrono::{TimeDelta, Utc};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use longarm_protocol::{Code, Result};
use serde_json::json;
use sqlx::PgPool;

use crate::secret;

const TOKEN_LIFETIME: TimeDelta = TimeDelta::hours(12);

pub struct PushKey {
    private: EncodingKey,
    /// As a browser's `subscribe` takes it.
    pub public: String,
}

impl PushKey {
    /// It is made when it is first needed.
    pub async fn get(db: &PgPool) -> Result<Self> {
        loop {
            let find = sqlx::query_scalar!("SELECT value FROM settings WHERE name = 'push_key'");
            if let Some(stored) = find.fetch_optional(db).await? {
                return Self::parse(&stored)
                    .ok_or_else(|| Code::Internal.because("The stored push key is damaged."));
            }
            let new = BASE64_STANDARD.encode(secret::generate_signing_key());
            sqlx::query!("INSERT INTO settings VALUES ('push_key', $1) ON CONFLICT DO NOTHING", new)
                .execute(db)
                .await?;
        }
    }

    fn parse(stored: &str) -> Option<Self> {
        let private = BASE64_STANDARD.decode(stored).ok()?;
        let pair = EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &private).ok()?;
        Some(Self {
            private: EncodingKey::from_ec_der(&private),
            public: BASE64_URL_SAFE_NO_PAD.encode(pair.public_key()),
        })
    }

    /// The header for the push service at the origin `service`. `contact` is an HTTPS or `mailto:` address.
    pub fn authorization(&self, service: &str, contact: &str) -> String {
        let claims =
            json!({ "aud": service, "sub": contact, "exp": (Utc::now() + TOKEN_LIFETIME).timestamp() });
        let token = jsonwebtoken::encode(&Header::new(Algorithm::ES256), &claims, &self.private);
        format!("vapid t={}, k={}", token.expect("the key was parsed"), self.public)
    }
}
