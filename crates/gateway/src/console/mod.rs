//! The console: the pages on which a person sees and steers what runs on their computers.
//!
//! Pages are rendered here and work without scripts. Whatever a device or an app wrote reaches them only through
//! askama's escaping or through `markdown`.

mod account;
mod activity;
mod approval;
mod apps;
mod conversation;
mod devices;
mod downloads;
mod files;
mod home;
mod live;
mod markdown;
mod notifications;
mod previews;
mod second_factor;
mod transcript;
mod words;
mod work;

use axum::{
    Router,
    extract::{DefaultBodyLimit, FromRequestParts, Path},
    http::request::Parts,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use longarm_calls::{Host, Outcome};
use longarm_identity::Caller;
use longarm_protocol::{Code, Error, Fields, Result, Scopes, tools::Tool};
use serde::de::DeserializeOwned;

use crate::{
    http::status_of,
    state::Gateway,
    web::{Page, PageError, PageResult, SignedIn},
};

pub fn pages(gateway: &Gateway) -> Router<Gateway> {
    // A follow-up may be as long as any message, unlike other forms.
    let long_form = DefaultBodyLimit::max(gateway.settings.limits.max_body_bytes);
    Router::new()
        .route("/", get(home::show))
        .route("/tasks", get(home::all_tasks))
        .route("/tasks/{task}", get(conversation::task))
        .route("/tasks/{task}/cancel", post(conversation::cancel))
        .route("/tasks/{task}/output", get(downloads::output))
        .route("/tasks/{task}/record", get(downloads::record))
        .route("/tasks/{task}/approvals/{approval}", get(approval::show).post(approval::decide))
        .route("/tasks/{task}/questions/{question}", post(approval::answer))
        .route("/peers/{peer}", get(conversation::peer).post(conversation::send).layer(long_form))
        .route("/previews/{preview}", get(previews::open).post(previews::agree))
        .route("/previews/{preview}/hosts", get(previews::hosts).post(previews::allow))
        .route("/workspaces/{workspace}/download", get(files::download))
        .route("/devices", get(devices::show))
        .route("/devices/{device}/remark", post(devices::remark))
        .route("/devices/{device}/remove", post(devices::remove))
        .route("/apps", get(apps::show).post(apps::create_token))
        .route("/apps/{grant}/revoke", post(apps::revoke))
        .route("/activity", get(activity::show))
        .route("/activity.csv", get(activity::export))
        .route("/notifications", get(notifications::show).post(notifications::add))
        .route("/notifications/{channel}/test", post(notifications::test))
        .route("/notifications/{channel}/remove", post(notifications::remove))
        .route("/account", get(account::show))
        .route("/account/password", post(account::change_password))
        .route("/account/browsers/{session}/sign-out", post(account::sign_out_browser))
        .route("/account/second-factor", get(second_factor::offer).post(second_factor::turn_on))
        .route("/account/second-factor/remove", post(second_factor::turn_off))
}

/// What the layout around every page needs.
struct Frame {
    account: String,
    /// The path of the tab that the page belongs under.
    tab: &'static str,
    /// How the form that led here went.
    outcome: Option<Result<String>>,
}

impl Frame {
    fn new(person: &SignedIn, tab: &'static str) -> Self {
        Self { account: person.name.clone(), tab, outcome: None }
    }

    fn after(self, outcome: Option<Result<String>>) -> Self {
        Self { outcome, ..self }
    }

    /// The page in this frame, with the status that its outcome calls for.
    fn around<T: askama::Template>(self, page: impl FnOnce(Self) -> T) -> PageResult {
        let status = self.outcome.as_ref().and_then(|outcome| Some(status_of(outcome.as_ref().err()?.code)));
        Ok((status.unwrap_or_default(), Page(page(self))).into_response())
    }
}

/// The ids in a path. A malformed one is as missing as another account's.
struct Ids<T>(T);

impl<T: DeserializeOwned + Send> FromRequestParts<Gateway> for Ids<T> {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Gateway) -> Result<Self, Response> {
        let path = Path::from_request_parts(parts, gateway).await;
        path.map(|Path(ids)| Self(ids)).map_err(|_| PageError(missing()).into_response())
    }
}

fn missing() -> Error {
    Code::NotFound
        .because("There is nothing at this address. It may be another account's, or too old to be kept.")
}

fn caller(person: &SignedIn) -> Caller {
    Caller { account_id: person.account_id, grant_id: None, scopes: Scopes::all() }
}

/// Calls a tool as the person. It never waits: the page shows the rest, and an open page is no caller who saw the end.
async fn act(gateway: &Gateway, person: &SignedIn, arguments: impl Tool, shared: Fields) -> Result<()> {
    let host = Host::default();
    host.hung_up.cancel();
    match gateway.calls.invoke_typed(&caller(person), arguments, shared, host).await.outcome {
        Outcome::Refused(error) => Err(error),
        // A task's own error is shown on its page.
        _ => Ok(()),
    }
}
