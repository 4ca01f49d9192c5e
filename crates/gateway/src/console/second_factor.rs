//! The pages that turn the second factor on and off.

use askama::Template;
use axum::{Form, extract::State};
use longarm_identity::{
    accounts,
    second_factor::{self, Key},
};
use longarm_protocol::{Code, Error};
use qrcode::{Color, QrCode};
use serde::Deserialize;

use super::{Frame, account};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn, Visitor},
};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    code: String,
    password: String,
    secret: String,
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
    offer_page(&gateway, &person, &Key::generate(), None).await
}

async fn offer_page(
    gateway: &Gateway,
    person: &SignedIn,
    secret: &Key,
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
    let secret = Key::from_base32(&form.secret)
        .ok_or_else(|| Code::InvalidArgument.because("That form is incomplete. Start again from Account."))?;
    let store = async {
        if accounts::named(&gateway.db, &person.name).await?.has_password {
            account::confirm_password(&gateway, &visitor, &person, &form.password).await?;
        }
        second_factor::turn_on(&gateway.db, &person, &secret, &form.code).await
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
    let removed = second_factor::turn_off(&gateway.db, person.account_id, &form.code).await;
    account::page(&gateway, &person, Some(removed.map(|()| "The second factor is off.".into()))).await
}
