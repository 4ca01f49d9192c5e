//! The pages that turn the second factor on and off.

use askama::Template;
use axum::{
    Form,
    extract::State,
    response::{IntoResponse, Redirect},
};
use longarm_identity::{
    accounts,
    second_factor::{self, Key},
};
use longarm_protocol::Code;
use qrcode::{Color, QrCode};
use serde::Deserialize;

use super::{Frame, account};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn, Visitor, done},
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
    if second_factor::is_on(&gateway.db, person.account_id).await? {
        return Ok(Redirect::to("/account").into_response());
    }
    let secret = Key::offered_to(&gateway.db, &person).await?.to_base32();
    let has_password = accounts::named(&gateway.db, &person.name).await?.has_password;
    let label: String = url::form_urlencoded::byte_serialize(person.name.as_bytes()).collect();
    let link = format!("otpauth://totp/Longarm:{}?secret={secret}&issuer=Longarm", label.replace('+', "%20"));
    let code = QrCode::new(&link).expect("a name is short enough");
    let (width, modules) = (code.width(), code.into_colors());
    let dark = modules.iter().enumerate().filter(|(_, color)| **color == Color::Dark);
    let picture =
        (width, dark.map(|(index, _)| format!("M{} {}h1v1h-1z", index % width, index / width)).collect());
    Frame::new(&person, "/account").around(|frame| Offer { frame, has_password, secret, link, picture })
}

pub(super) async fn turn_on(
    State(gateway): State<Gateway>,
    person: SignedIn,
    visitor: Visitor,
    Form(form): Form<Fields>,
) -> PageResult {
    let secret = Key::from_base32(&form.secret)
        .ok_or_else(|| Code::InvalidArgument.because("That form is incomplete. Start again from Account."))?;
    account::confirm_password(&gateway, &visitor, &person, &form.password).await?;
    let codes = second_factor::turn_on(&gateway.db, &person, &secret, &form.code).await?;
    Ok(account::with_codes("Signing in now takes a code too.", codes))
}

pub(super) async fn turn_off(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Form(form): Form<Fields>,
) -> PageResult {
    second_factor::turn_off(&gateway.db, person.account_id, &form.code).await?;
    Ok(done("/account", "The second factor is off."))
}
