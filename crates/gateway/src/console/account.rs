//! The person's own page: their password, second factor and signed-in browsers.

use askama::Template;
use axum::{Form, extract::State, response::Response};
use longarm_identity::{accounts, browser_sessions::Browser, recovery_codes, second_factor, sign_in};
use longarm_protocol::{Code, Result};
use serde::Deserialize;
use uuid::Uuid;

use super::{Frame, Ids, words};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn, Visitor, done, done_with},
};

#[derive(Template)]
#[template(path = "console/account.html")]
struct Account<'a> {
    frame: Frame,
    has_password: bool,
    has_second_factor: bool,
    recovery_codes: i64,
    /// The host of the gateway's OIDC provider.
    provider: Option<&'a str>,
    browsers: Vec<Browser>,
}

pub async fn show(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    let (db, account) = (&gateway.db, person.account_id);
    let (browsers, has_password) =
        (person.browsers(db).await?, accounts::named(db, &person.name).await?.has_password);
    let (has_second_factor, recovery_codes) =
        (second_factor::is_on(db, account).await?, recovery_codes::count(db, account).await?);
    Frame::new(&person, "/account").around(|frame| Account {
        frame,
        has_password,
        has_second_factor,
        recovery_codes,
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
    if !accounts::named(&gateway.db, &person.name).await?.has_password {
        return Ok(());
    }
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
    // With none to confirm, an unlocked browser could set the first.
    if !accounts::named(&gateway.db, &person.name).await?.has_password {
        return Err(Code::NotAllowed
            .because("This account has no password. The sign-in page says how to get one.")
            .into());
    }
    confirm_password(&gateway, &visitor, &person, &form.current).await?;
    let codes = accounts::change_password(&gateway.db, &person, &form.password).await?;
    Ok(with_codes("Your password is changed, and your other browsers are signed out.", codes))
}

#[derive(Deserialize)]
pub struct Password {
    #[serde(default)]
    password: String,
}

pub async fn renew_recovery_codes(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Form(form): Form<Password>,
) -> PageResult {
    confirm_password(&gateway, &visitor, &person, &form.password).await?;
    let mut transaction = person.while_signed_in(&gateway.db).await?;
    let codes = recovery_codes::renew(&mut transaction, person.account_id).await?;
    transaction.commit().await?;
    Ok(with_codes("Done.", codes))
}

/// Back to this page, with any new recovery codes.
pub fn with_codes(words: &str, codes: Vec<String>) -> Response {
    if codes.is_empty() {
        return done("/account", words);
    }
    let more = "Keep these recovery codes apart from this phone or computer. They replace any earlier ones, and are shown only once.";
    done_with("/account", format!("{words} {more}"), Some(codes.join("\n")))
}

pub async fn sign_out_browser(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<Uuid>,
) -> PageResult {
    person.sign_out_browser(&gateway.db, id).await?;
    Ok(done("/account", "That browser is signed out."))
}
