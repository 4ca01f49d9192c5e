//! The forms that browsers have sent, so that each acts once, with their answers.
//!
//! An answer can hold a new secret or what was typed. So it is encrypted, under a key that is made from the form and is
//! not stored.

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use chrono::TimeDelta;
use longarm_protocol::Result;
use sha2::{Digest, Sha256};
use sqlx::PgPool;

use crate::secret::Hash;

#[derive(Clone, Copy)]
pub struct Key(pub Hash);

impl Key {
    /// False if the form has been sent before.
    pub async fn claim(self, db: &PgPool, lifetime: TimeDelta) -> Result<bool> {
        let claim = sqlx::query!(
            "INSERT INTO sent_forms VALUES ($1, NULL, now() + $2) ON CONFLICT DO NOTHING",
            self.hash(),
            lifetime as _
        );
        Ok(claim.execute(db).await?.rows_affected() > 0)
    }

    pub async fn store_answer(self, db: &PgPool, mut answer: Vec<u8>) -> Result<()> {
        let nonce =
            self.cipher().seal_in_place_append_tag(Aad::empty(), &mut answer).expect("an answer is small");
        answer.extend(nonce.as_ref());
        sqlx::query!("UPDATE sent_forms SET answer = $2 WHERE key_hash = $1", self.hash(), answer)
            .execute(db)
            .await?;
        Ok(())
    }

    /// Lets the form be sent again.
    pub async fn release(self, db: &PgPool) -> Result<()> {
        sqlx::query!("DELETE FROM sent_forms WHERE key_hash = $1", self.hash()).execute(db).await?;
        Ok(())
    }

    /// `Some(None)` while it is claimed and has no answer yet.
    pub async fn answer(self, db: &PgPool) -> Result<Option<Option<Vec<u8>>>> {
        let find = sqlx::query_scalar!("SELECT answer FROM sent_forms WHERE key_hash = $1", self.hash());
        Ok(find.fetch_optional(db).await?.map(|sealed| {
            let mut sealed = sealed?;
            let (sealed, nonce) = sealed.split_last_chunk_mut::<NONCE_LEN>()?;
            Some(self.cipher().open_in_place(Nonce::from(&*nonce), Aad::empty(), sealed).ok()?.to_vec())
        }))
    }

    fn hash(self) -> Vec<u8> {
        Sha256::digest(self.0).to_vec()
    }

    fn cipher(self) -> RandomizedNonceKey {
        RandomizedNonceKey::new(&AES_256_GCM, &self.0).expect("a hash has a key's length")
    }
}

pub(crate) async fn delete_expired(db: &PgPool) -> Result<()> {
    sqlx::query!("DELETE FROM sent_forms WHERE expires_at < now()").execute(db).await?;
    Ok(())
}
