//! The person's own page: their password, second factor and signed-in browsers.

use askama::Template;
use axum::{Form, extract::State, response::Redirect};
use chrono::{DateTime, Utc};
use longarm_protocol::{Code, Result};
use serde::Deserialize;
use sqlx::{PgPool, PgTransaction};
use uuid::Uuid;

use super::{Frame, Ids, missing, second_factor, words};
use crate::{
    Gateway,
    accounts::{self, password},
    web::{PageResult, SignedIn, Visitor, sign_in},
};

#[derive(Template)]
#[template(path = "console/account.html")]
struct Account<'a> {
    frame: Frame,
    has_password: bool,
    has_second_factor: bool,
    /// The host of the gateway's OIDC provider.
    provider: Option<&'a str>,
    browsers: Vec<Browser>,
}

#[derive(sqlx::FromRow)]
struct Browser {
    id: Uuid,
    is_this: bool,
    user_agent: String,
    last_used_at: DateTime<Utc>,
}

pub async fn show(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    page(&gateway, &person, None).await
}

pub async fn page(gateway: &Gateway, person: &SignedIn, outcome: Option<Result<String>>) -> PageResult {
    let db = &gateway.db;
    let browsers = sqlx::query_as(
        "SELECT *, id = $2 AS is_this FROM browser_sessions WHERE account_id = $1 ORDER BY is_this DESC, last_used_at DESC",
    );
    let browsers = browsers.bind(person.account_id).bind(person.session_id).fetch_all(db).await?;
    let has_password = accounts::named(db, &person.name).await?.has_password;
    let has_second_factor = second_factor::is_on(db, person.account_id).await?;
    Frame::new(person, "/account").after(outcome).around(|frame| Account {
        frame,
        has_password,
        has_second_factor,
        provider: gateway.settings.oidc.host(),
        browsers,
    })
}

/// Keeps whoever finds an unlocked browser from locking its owner out.
pub async fn confirm_password(
    gateway: &Gateway,
    visitor: &Visitor,
    person: &SignedIn,
    given: &str,
) -> Result<()> {
    match sign_in::check_password(gateway, visitor, &person.name, given).await {
        Err(error) if error.code == Code::NotAllowed => {
            Err(error.code.because("That is not your current password. Try again."))
        }
        checked => checked.map(drop),
    }
}

/// A transaction in which to make a credential or a channel. A reset of the account comes wholly before it, and this refuses, or
/// wholly after it, and undoes it.
pub async fn while_signed_in(db: &PgPool, person: &SignedIn) -> Result<PgTransaction<'static>> {
    let mut transaction = db.begin().await?;
    let lock = sqlx::query("SELECT FROM accounts WHERE id = $1 FOR NO KEY UPDATE");
    lock.bind(person.account_id).execute(&mut *transaction).await?;
    let session = sqlx::query("SELECT FROM browser_sessions WHERE id = $1").bind(person.session_id);
    match session.fetch_optional(&mut *transaction).await? {
        Some(_) => Ok(transaction),
        None => Err(Code::NotAllowed.because("This browser has just been signed out. Sign in again.")),
    }
}

#[derive(Deserialize)]
pub struct NewPassword {
    current: String,
    password: String,
}

pub async fn change_password(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Form(form): Form<NewPassword>,
) -> PageResult {
    let change = async {
        confirm_password(&gateway, &visitor, &person, &form.current).await?;
        let hash = password::hash(&form.password).await?;
        let mut transaction = while_signed_in(&gateway.db, &person).await?;
        sqlx::query(
            "WITH signed_out AS (DELETE FROM browser_sessions WHERE account_id = $1 AND id <> $2),
                  voided AS (DELETE FROM one_use_codes WHERE account_id = $1)
             UPDATE accounts SET password = $3 WHERE id = $1",
        )
        .bind(person.account_id)
        .bind(person.session_id)
        .bind(hash)
        .execute(&mut *transaction)
        .await?;
        transaction.commit().await?;
        Ok("Your password is changed, and your other browsers are signed out.".into())
    };
    page(&gateway, &person, Some(change.await)).await
}

pub async fn sign_out_browser(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<Uuid>,
) -> PageResult<Redirect> {
    let end = sqlx::query("DELETE FROM browser_sessions WHERE id = $1 AND account_id = $2 RETURNING id");
    end.bind(id).bind(person.account_id).fetch_optional(&gateway.db).await?.ok_or_else(missing)?;
    Ok(Redirect::to("/account"))
}
