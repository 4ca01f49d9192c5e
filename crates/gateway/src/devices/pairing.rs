//! Turning a one-use code into a device's credential, and giving that up again.

pub(crate) mod offers;
mod page;

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::get,
};
use longarm_protocol::{
    AccountId, DeviceId, Result,
    pairing::{Paired, Request},
    refuse,
};
use offers::Answer;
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

pub(crate) fn pages() -> Router<Gateway> {
    Router::new().route("/pair", get(page::show).post(page::decide))
}

pub(super) async fn pair(
    State(gateway): State<Gateway>,
    Json(request): Json<Request>,
) -> Result<Response, Refusal> {
    Ok(match redeem(&gateway, request).await? {
        Some(paired) => Json(paired).into_response(),
        None => StatusCode::ACCEPTED.into_response(),
    })
}

/// Gives nothing while the code's offer waits for its answer.
async fn redeem(gateway: &Gateway, request: Request) -> Result<Option<Paired>> {
    let mut transaction = gateway.db.begin().await?;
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
