//! The person's own page: their password, second factor and signed-in browsers.

use askama::Template;
use axum::{Form, extract::State, response::Redirect};
use longarm_identity::{accounts, browser_sessions::Browser, second_factor, sign_in};
use longarm_protocol::{Code, Result};
use serde::Deserialize;
use uuid::Uuid;

use super::{Frame, Ids, missing, words};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn, Visitor},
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

pub async fn show(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    page(&gateway, &person, None).await
}

pub async fn page(gateway: &Gateway, person: &SignedIn, outcome: Option<Result<String>>) -> PageResult {
    let db = &gateway.db;
    let browsers = person.browsers(db).await?;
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
    match sign_in::check_password(&gateway.db, visitor.origin(), &person.name, given).await {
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
        accounts::change_password(&gateway.db, &person, &form.password).await?;
        Ok("Your password is changed, and your other browsers are signed out.".into())
    };
    page(&gateway, &person, Some(change.await)).await
}

pub async fn sign_out_browser(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<Uuid>,
) -> PageResult<Redirect> {
    person.sign_out_browser(&gateway.db, id).await?.then_some(()).ok_or_else(missing)?;
    Ok(Redirect::to("/account"))
}
