//! The person's own page: their password, second factor and signed-in browsers.

use askama::Template;
use axum::{Form, extract::State, response::Redirect};
use chrono::{DateTime, Utc};
use longarm_protocol::{Code, Result};
use serde::Deserialize;
use uuid::Uuid;

use super::{Frame, Ids, missing, second_factor, words};
use crate::{
    Gateway,
    accounts::{self, password},
    web::{PageResult, SignedIn, Visitor, sign_in},
};

#[derive(Template)]
#[template(path = "console/account.html")]
struct Account {
    frame: Frame,
    has_password: bool,
    has_second_factor: bool,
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
        sqlx::query(
            "WITH signed_out AS (DELETE FROM browser_sessions WHERE account_id = $1 AND id <> $2),
                  voided AS (DELETE FROM one_use_codes WHERE account_id = $1)
             UPDATE accounts SET password = $3 WHERE id = $1",
        )
        .bind(person.account_id)
        .bind(person.session_id)
        .bind(password::hash(&form.password).await?)
        .execute(&gateway.db)
        .await?;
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
