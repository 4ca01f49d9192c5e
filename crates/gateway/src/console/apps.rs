//! Connected apps and long-lived tokens.

use askama::Template;
use axum::{Form, extract::State, response::Redirect};
use longarm_identity::grants::{self, Grant};
use longarm_protocol::{Code, GrantId, Result, Scope};

use super::{Frame, Ids, missing, words};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn},
};

#[derive(Template)]
#[template(path = "console/apps.html")]
struct Apps<'a> {
    frame: Frame,
    public_url: &'a str,
    grants: Vec<Grant>,
    new_token: Option<String>,
}

pub async fn show(State(gateway): State<Gateway>, person: SignedIn) -> PageResult {
    page(&gateway, &person, None).await
}

async fn page(gateway: &Gateway, person: &SignedIn, created: Option<Result<String>>) -> PageResult {
    let grants = grants::list(&gateway.db, Some(person.account_id)).await?;
    let new_token = created.clone().and_then(Result::ok);
    let outcome =
        created.map(|token| token.map(|_| "The token is ready. Copy it now: it is shown only once.".into()));
    Frame::new(person, "/apps").after(outcome).around(|frame| Apps {
        frame,
        public_url: &gateway.public_url,
        grants,
        new_token,
    })
}

pub async fn create_token(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Form(fields): Form<Vec<(String, String)>>,
) -> PageResult {
    let values = |wanted: &'static str| {
        fields.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| &**value)
    };
    let create = async {
        let scopes = values("scope").map(str::parse::<Scope>).collect::<Result<_>>()?;
        let name = values("name").next().unwrap_or_default();
        let mut transaction = person.while_signed_in(&gateway.db).await?;
        let (_, token) = grants::create_token(&mut *transaction, person.account_id, name, scopes).await?;
        transaction.commit().await?;
        Ok(token)
    };
    page(&gateway, &person, Some(create.await)).await
}

pub async fn revoke(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<GrantId>,
) -> PageResult<Redirect> {
    let revoked = gateway.revoke(id, person.account_id).await;
    revoked.map_err(|error| if error.code == Code::NotFound { missing() } else { error })?;
    Ok(Redirect::to("/apps"))
}
