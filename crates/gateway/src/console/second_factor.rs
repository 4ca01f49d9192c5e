//! Time-based codes from an authenticator app (RFC 6238), asked for after the password.

use askama::Template;
use axum::{Form, extract::State, response::IntoResponse};
use chrono::{TimeDelta, Utc};
use longarm_protocol::{AccountId, Code, Error, Result, refuse};
use qrcode::{Color, QrCode};
use serde::Deserialize;
use sqlx::PgPool;
use totp_rs::{Builder, Secret};

use super::{Frame, account};
use crate::{
    Gateway,
    accounts::{self, attempts::Limit, codes},
    http::status_of,
    web::{Page, PageResult, SignedIn, Visitor, session},
};

/// Stands for a proven password while the code is awaited.
const TICKET: codes::Purpose = codes::Purpose { prefix: "lac", lifetime: TimeDelta::minutes(10) };

/// On the account alone, which is safe here: only someone with the password can use it up.
const GUESSES: Limit = Limit { what: "wrong codes for this account", most: 10, minutes: 60 };

const SECRET_BYTES: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    code: String,
    password: String,
    secret: String,
    ticket: String,
    next: String,
}

pub async fn is_on(db: &PgPool, account: AccountId) -> Result<bool> {
    Ok(secret_of(db, account).await?.is_some())
}

async fn secret_of(db: &PgPool, account: AccountId) -> Result<Option<Vec<u8>>> {
    let find = sqlx::query_scalar("SELECT secret FROM second_factors WHERE account_id = $1");
    Ok(find.bind(account).fetch_optional(db).await?)
}

/// The time step that `code` belongs to.
fn step_of(secret: &[u8], code: &str) -> Result<i64> {
    let digits: String = code.split_whitespace().collect();
    let totp = Builder::new().with_secret(secret).build().ok();
    let step = totp.and_then(|totp| totp.check(&digits, Utc::now().timestamp() as u64));
    step.map(|step| step as i64).ok_or_else(|| {
        Code::NotAllowed.because("That code is wrong or too old. Enter the one that the app shows now.")
    })
}

async fn spend_code(db: &PgPool, account: AccountId, code: &str) -> Result<()> {
    GUESSES.count(db, &account.to_string()).await?;
    let step = step_of(&secret_of(db, account).await?.unwrap_or_default(), code)?;
    let spend =
        sqlx::query("UPDATE second_factors SET last_step = $2 WHERE account_id = $1 AND last_step < $2");
    if spend.bind(account).bind(step).execute(db).await?.rows_affected() == 0 {
        refuse!(NotAllowed, "That code has been used. Wait for the app to show the next one.");
    }
    GUESSES.refund(db, &account.to_string()).await
}

#[derive(Template)]
#[template(path = "console/sign_in_code.html")]
struct Question<'a> {
    ticket: String,
    next: &'a str,
    problem: Option<Error>,
}

/// The page that stands between a proven password and a session.
pub async fn ask(db: &PgPool, account: AccountId, next: &str, problem: Option<Error>) -> PageResult {
    let status = problem.as_ref().map(|problem| status_of(problem.code)).unwrap_or_default();
    Ok((status, Page(Question { ticket: codes::issue(db, TICKET, account).await?, next, problem }))
        .into_response())
}

pub(super) async fn answer(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Form(form): Form<Fields>,
) -> PageResult {
    let account = codes::redeem(&gateway.db, TICKET, &form.ticket).await?;
    let account = account.ok_or_else(|| Code::NotAllowed.because("That took too long. Sign in again."))?;
    match spend_code(&gateway.db, account, &form.code).await {
        Ok(()) => session::begin(&gateway, visitor, account, &form.next).await,
        Err(error) if error.code == Code::NotAllowed => {
            ask(&gateway.db, account, &form.next, Some(error)).await
        }
        Err(error) => Err(error.into()),
    }
}

#[derive(Template)]
#[template(path = "console/second_factor.html")]
struct Offer {
    frame: Frame,
    has_password: bool,
    secret: String,
    link: String,
    /// The QR code of `link`: its width in modules, and an SVG path.
    picture: (usize, String),
}

pub(super) async fn offer(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    offer_page(&gateway, &person, &Secret::from(rand::random::<[u8; SECRET_BYTES]>()), None).await
}

async fn offer_page(
    gateway: &Gateway,
    person: &SignedIn,
    secret: &Secret,
    problem: Option<Error>,
) -> PageResult {
    let (secret, has_password) =
        (secret.to_base32(), accounts::named(&gateway.db, &person.name).await?.has_password);
    let label: String = url::form_urlencoded::byte_serialize(person.name.as_bytes()).collect();
    let link = format!("otpauth://totp/Longarm:{}?secret={secret}&issuer=Longarm", label.replace('+', "%20"));
    let code = QrCode::new(&link).expect("a name is short enough");
    let (width, modules) = (code.width(), code.into_colors());
    let dark = modules.iter().enumerate().filter(|(_, color)| **color == Color::Dark);
    let picture =
        (width, dark.map(|(index, _)| format!("M{} {}h1v1h-1z", index % width, index / width)).collect());
    Frame::new(person, "/account").after(problem.map(Err)).around(|frame| Offer {
        frame,
        has_password,
        secret,
        link,
        picture,
    })
}

pub(super) async fn turn_on(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Form(form): Form<Fields>,
) -> PageResult {
    let secret = Secret::try_from_base32(&form.secret).ok().filter(|secret| secret.len() == SECRET_BYTES);
    let secret = secret
        .ok_or_else(|| Code::InvalidArgument.because("That form is incomplete. Start again from Account."))?;
    let store = async {
        if accounts::named(&gateway.db, &person.name).await?.has_password {
            account::confirm_password(&gateway, &visitor, &person, &form.password).await?;
        }
        let add = sqlx::query("INSERT INTO second_factors VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        let add = add.bind(person.account_id).bind(secret.as_bytes()).bind(step_of(&secret, &form.code)?);
        let mut transaction = account::while_signed_in(&gateway.db, &person).await?;
        if add.execute(&mut *transaction).await?.rows_affected() == 0 {
            refuse!(Conflict, "You have a second factor already. Turn it off first, under Account.");
        }
        Ok(transaction.commit().await?)
    };
    match store.await {
        Ok(()) => account::page(&gateway, &person, Some(Ok("Signing in now takes a code too.".into()))).await,
        Err(error) => offer_page(&gateway, &person, &secret, Some(error)).await,
    }
}

pub(super) async fn turn_off(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Form(form): Form<Fields>,
) -> PageResult {
    let remove = async {
        spend_code(&gateway.db, person.account_id, &form.code).await?;
        let remove = sqlx::query("DELETE FROM second_factors WHERE account_id = $1");
        remove.bind(person.account_id).execute(&gateway.db).await?;
        Ok("The second factor is off.".into())
    };
    account::page(&gateway, &person, Some(remove.await)).await
}
