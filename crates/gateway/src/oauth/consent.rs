//! The authorization endpoint: a page where the person sees who asks for what, and decides.

use askama::Template;
use axum::{extract::State, http::Uri, response::IntoResponse};
use bytes::Bytes;
use longarm_identity::{
    grants::{self, Grant},
    oauth::authorization_codes,
};
use longarm_protocol::{Scope, Scopes};

use super::{
    authorize::{Callback, Request},
    client_documents,
    error::Fault,
    parameters::Parameters,
    redirects,
};
use crate::{
    state::Gateway,
    web::{Page, PageResult, SignedIn, Visitor, sign_in},
    words,
};

#[derive(Template)]
#[template(path = "consent.html")]
struct Consent<'a> {
    account: String,
    callback: Callback,
    scopes: Scopes,
    earlier: Vec<Grant>,
    /// This page's own path and query. The form goes back to it, so that nothing is stored before a decision.
    target: &'a str,
}

pub async fn show(State(gateway): State<Gateway>, visitor: Visitor, uri: Uri) -> PageResult {
    let target = uri.path_and_query().map_or("/", |target| target.as_str());
    let parameters = query(&uri);
    let person = visitor.session(&gateway.db).await?;
    // A stranger cannot make the gateway fetch anything.
    if person.is_none() && client_documents::address(&gateway, parameters.required("client_id")?)?.is_some() {
        return Ok(sign_in::redirect(target).into_response());
    }
    let callback = Callback::verify(&gateway, &parameters).await?;
    match (Request::read(&gateway, &parameters), person) {
        (Ok(_), None) => Ok(sign_in::redirect(target).into_response()),
        (Ok(Request { scopes, .. }), Some(person)) => {
            let earlier =
                grants::of_app(&gateway.db, person.account_id, &callback.client.id, &callback.client.name)
                    .await?;
            Ok(Page(Consent { account: person.name, callback, scopes, earlier, target }).into_response())
        }
        (Err(error), _) if redirects::is_http_loopback(&callback.redirect_uri) => {
            Ok(callback.answer(&gateway, Err(error)))
        }
        // Anyone can register an address, so going there unasked would lend our name to phishing links.
        (Err(error), _) => Err(error.into()),
    }
}

pub async fn decide(State(gateway): State<Gateway>, person: SignedIn, uri: Uri, form: Bytes) -> PageResult {
    let (parameters, form) = (query(&uri), Parameters::parse(&form));
    let callback = Callback::verify(&gateway, &parameters).await?;
    person.check_is(form.all("account").next())?;
    let code = async {
        let request = Request::read(&gateway, &parameters)?;
        if form.optional("decision")? != Some("allow") {
            return Err(Fault::AccessDenied.because("The person did not allow it."));
        }
        let is_ticked = |scope: &Scope| form.all("scope").any(|ticked| ticked == scope.name());
        let scopes: Scopes = request.scopes.iter().filter(is_ticked).collect();
        let is_replaced =
            |grant: &Grant| match form.optional(&format!("earlier-{}", grant.id)).unwrap_or_default() {
                Some("replace") => true,
                Some("keep") => false,
                _ => grant.scopes.iter().any(|scope| !scopes.contains(scope)),
            };
        let earlier =
            grants::of_app(&gateway.db, person.account_id, &callback.client.id, &callback.client.name)
                .await?;
        let consent = authorization_codes::Consent {
            scopes,
            replaces: earlier.into_iter().filter(is_replaced).map(|grant| grant.id).collect(),
            redirect_uri: callback.redirect_uri.to_string(),
            code_challenge: request.code_challenge,
        };
        Ok(authorization_codes::issue(&gateway.db, &person, &callback.client.id, consent).await?)
    };
    let code = code.await;
    Ok(callback.answer(&gateway, code))
}

fn query(uri: &Uri) -> Parameters {
    Parameters::parse(uri.query().unwrap_or_default().as_bytes())
}

impl Consent<'_> {
    /// Who receives the code. Unlike the app's name, this cannot be made up.
    fn destination(&self) -> String {
        let uri = &self.callback.redirect_uri;
        match uri.scheme() {
            "https" => uri.authority().into(),
            "http" => format!("a program on this computer ({})", uri.authority()),
            scheme => format!("the program on this device that opens {scheme}: links"),
        }
    }

    /// Each scope on offer, with its heading and what it allows.
    fn choices(&self) -> impl Iterator<Item = (Scope, (&'static str, &'static str))> {
        self.scopes.iter().map(|scope| (scope, in_plain_words(scope)))
    }
}

pub fn in_plain_words(scope: Scope) -> (&'static str, &'static str) {
    match scope {
        Scope::Agents => {
            ("Run coding agents", "They can read and change files and run commands in your allowed folders.")
        }
        Scope::Read => ("Read files", "Read and search files, and see git changes, in your allowed folders."),
        Scope::Write => {
            ("Change files", "Write and edit files, and commit and push, in your allowed folders.")
        }
        Scope::Shell => ("Run commands", "Run any shell command in your allowed folders."),
        Scope::Mcp => {
            ("Use your local MCP servers", "Call the tools of the servers that you added on a computer.")
        }
        Scope::Models => {
            ("Talk to local models", "Chat with the models on your computers, and make embeddings.")
        }
        Scope::ModelAdmin => {
            ("Manage local models", "Download, load and unload models, and start and stop their servers.")
        }
        Scope::Approve => (
            "Approve in your place",
            "Say yes to what you would be asked first, such as a push or leaving the sandbox. The AI could then approve its own requests.",
        ),
    }
}
