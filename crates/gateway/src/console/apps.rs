//! Connected apps and long-lived tokens.

use askama::Template;
use axum::{Form, extract::State};
use longarm_identity::grants::{self, Grant};
use longarm_protocol::{GrantId, Result, Scope};

use super::{Frame, Ids, or_missing, words};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn, done, done_with},
};

#[derive(Template)]
#[template(path = "console/apps.html")]
struct Apps<'a> {
    frame: Frame,
    public_url: &'a str,
    grants: Vec<Grant>,
}

pub async fn show(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    let grants = grants::list(&gateway.db, Some(person.account_id)).await?;
    Frame::new(&person, "/apps").around(|frame| Apps { frame, public_url: &gateway.public_url, grants })
}

pub async fn create_token(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Form(fields): Form<Vec<(String, String)>>,
) -> PageResult {
    let values = |wanted: &'static str| {
        fields.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| &**value)
    };
    let scopes = values("scope").map(str::parse::<Scope>).collect::<Result<_>>()?;
    let name = values("name").next().unwrap_or_default();
    let mut transaction = person.while_signed_in(&gateway.db).await?;
    let (_, token) = grants::create_token(&mut *transaction, person.account_id, name, scopes).await?;
    transaction.commit().await?;
    Ok(done_with("/apps", "The token is ready. Copy it now: it is shown only once.", Some(token)))
}

pub async fn revoke(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<GrantId>) -> PageResult {
    gateway.revoke(id, person.account_id).await.map_err(or_missing)?;
    Ok(done("/apps", "It is revoked."))
}
