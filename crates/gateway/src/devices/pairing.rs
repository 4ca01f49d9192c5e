//! Turning a one-use code into a device's credential, and giving that up again.

use axum::{
    Json,
    extract::State,
    http::{HeaderMap, StatusCode},
};
use longarm_protocol::{
    AccountId, DeviceId, Result,
    pairing::{Paired, Request},
    refuse,
};
use sqlx::PgExecutor;

use crate::{
    Gateway,
    accounts::codes,
    http::{Refusal, bearer},
    names, secret,
};

/// Adds a device to an account.
pub async fn register(db: impl PgExecutor<'_>, account: AccountId, name: &str) -> Result<Paired> {
    let name = names::checked("device's name", name)?.to_owned();
    let (device_id, credential) = (DeviceId::generate(), secret::generate("lad"));
    let account = sqlx::query_scalar(
        "INSERT INTO devices (id, account_id, name, credential_hash) VALUES ($1, $2, $3, $4)
         RETURNING (SELECT name FROM accounts WHERE id = $2)",
    )
    .bind(device_id)
    .bind(account)
    .bind(&name)
    .bind(secret::hash(&credential))
    .fetch_one(db)
    .await?;
    Ok(Paired { device_id, name, account, credential })
}

pub(super) async fn pair(
    State(gateway): State<Gateway>,
    Json(request): Json<Request>,
) -> Result<Json<Paired>, Refusal> {
    Ok(Json(redeem(&gateway, request).await?))
}

async fn redeem(gateway: &Gateway, request: Request) -> Result<Paired> {
    let mut transaction = gateway.db.begin().await?;
    let Some(account) = codes::redeem(&mut *transaction, codes::PAIRING, &request.code).await? else {
        refuse!(
            NotFound,
            "That pairing code is wrong, used or expired. Make another with `longarm pairing-code`."
        );
    };
    let paired = register(&mut *transaction, account, &request.name).await?;
    transaction.commit().await?;
    Ok(paired)
}

pub(super) async fn unpair(
    State(gateway): State<Gateway>,
    headers: HeaderMap,
) -> Result<StatusCode, Refusal> {
    let Some((device, account)) =
        super::authenticate(&gateway.db, bearer(&headers).unwrap_or_default()).await?
    else {
        return Ok(StatusCode::GONE);
    };
    super::remove(&gateway, account, device).await?;
    Ok(StatusCode::NO_CONTENT)
}
