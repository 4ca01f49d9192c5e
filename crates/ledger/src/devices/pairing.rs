//! Turning a one-use code into a device's credential.

use longarm_identity::{codes, names, secret};
use longarm_protocol::{
    AccountId, DeviceId, Result,
    pairing::{Paired, Request},
    refuse,
};
use sqlx::{PgExecutor, PgPool};

use super::offers::{self, Answer};

/// Adds a device to an account.
pub async fn register(db: impl PgExecutor<'_>, account: AccountId, name: &str) -> Result<Paired> {
    let name = names::checked("device's name", name)?.to_owned();
    let (device_id, credential) = (DeviceId::generate(), secret::generate("lad"));
    let account = sqlx::query_scalar!(
        r#"INSERT INTO devices (id, account_id, name, credential_hash) VALUES ($1, $2, $3, $4)
           RETURNING (SELECT name FROM accounts WHERE id = $2) AS "account!""#,
        device_id.0,
        account.0,
        name,
        secret::hash(&credential) as _
    )
    .fetch_one(db)
    .await?;
    Ok(Paired { device_id, name, account, credential })
}

/// Gives nothing while the code's offer waits for its answer.
pub async fn redeem(db: &PgPool, request: Request) -> Result<Option<Paired>> {
    let mut transaction = db.begin().await?;
    let (account, name) = match offers::redeem(&mut transaction, &request.code).await? {
        Some(Answer::NotYet) => return Ok(None),
        Some(Answer::Allowed { account, name }) => (Some(account), name),
        None => (codes::redeem(&mut *transaction, codes::PAIRING, &request.code).await?, request.name),
    };
    let Some(account) = account else {
        refuse!(
            NotFound,
            "That pairing code is wrong, used or expired. Pair again without one, or make another with `longarm pairing-code`."
        );
    };
    let paired = register(&mut *transaction, account, &name).await?;
    transaction.commit().await?;
    Ok(Some(paired))
}

/// The paired device that a credential belongs to.
pub async fn authenticate(db: &PgPool, credential: &str) -> Result<Option<(DeviceId, AccountId)>> {
    let find = sqlx::query!(
        "SELECT id, account_id FROM devices WHERE credential_hash = $1 AND removed_at IS NULL",
        secret::hash(credential) as _
    );
    Ok(find.fetch_optional(db).await?.map(|device| (device.id, device.account_id)))
}
