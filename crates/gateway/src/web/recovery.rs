//! The way back in for a person who has lost their password or their authenticator.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
    response::{IntoResponse, Redirect},
};
use longarm_identity::{accounts, attempts::Limit, codes, recovery_codes};
use longarm_protocol::Code;
use serde::Deserialize;

use super::{Page, PageResult, Visitor};
use crate::state::Gateway;

const GUESSES: Limit = Limit { what: "recovery codes tried from your network", most: 20, minutes: 5 };

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Fields {
    username: String,
    code: String,
}

/// It says nothing of whether the account exists.
#[derive(Template)]
#[template(path = "recover.html")]
struct Recover {
    username: String,
}

impl Recover {
    /// A link can put any name here, and the operator will paste the command.
    fn command(&self) -> String {
        let name = self.username.trim().replace(char::is_control, "");
        let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || "._@".contains(letter));
        let name = if is_plain { name } else { format!("-- '{}'", name.replace('\'', r"'\''")) };
        format!("longarm account recover {name}")
    }
}

pub async fn show(Query(Fields { username, .. }): Query<Fields>) -> PageResult {
    Ok(Page(Recover { username }).into_response())
}

pub async fn submit(
    State(gateway): State<Gateway>,
    visitor: Visitor,
    Form(form): Form<Fields>,
) -> PageResult<Redirect> {
    let db = &gateway.db;
    GUESSES.count(db, &visitor.network()).await?;
    let account = match accounts::named(db, &form.username).await {
        Err(error) if matches!(error.code, Code::NotFound | Code::InvalidArgument) => None,
        account => Some(account?.id),
    };
    match account {
        Some(account) if recovery_codes::spend(db, account, &form.code).await? => {
            Ok(Redirect::to(&codes::password_link(db, "", account).await?))
        }
        _ => Err(Code::NotAllowed
            .because("That name or recovery code is wrong, or the code has been used. Try another.")
            .into()),
    }
}
