//! The console: the pages on which a person starts, follows and ships work on their computers.
//!
//! Pages are rendered here and work without scripts. Whatever a device or an app wrote reaches them only through
//! askama's escaping or through `markdown`.

mod account;
mod activity;
mod aftermath;
mod approval;
mod apps;
mod changes;
mod conversation;
mod conversations;
mod devices;
mod downloads;
mod files;
mod home;
mod live;
mod markdown;
mod messages;
mod new_task;
mod notifications;
mod previews;
mod projects;
mod schedules;
mod second_factor;
mod shipping;
mod tools;
mod transcript;
mod work;

use axum::{
    Router,
    extract::{FromRequestParts, Path},
    http::request::Parts,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use longarm_protocol::{Code, Error};
use serde::de::DeserializeOwned;

use crate::{
    state::Gateway,
    web::{Page, PageError, PageResult, SignedIn, missing},
    words,
};

pub fn pages() -> Router<Gateway> {
    Router::new()
        .route("/", get(home::show))
        .route("/new", get(new_task::show).post(new_task::start))
        .route("/conversations", get(conversations::show))
        .route("/peers/{peer}", get(conversation::peer).post(messages::send))
        .route("/peers/{peer}/close", post(conversation::close))
        .route("/tasks", get(home::all_tasks))
        .route("/tasks/{task}", get(conversation::task))
        .route("/tasks/{task}/cancel", post(conversation::cancel))
        .route("/tasks/{task}/output", get(downloads::output))
        .route("/tasks/{task}/record", get(downloads::record))
        .route("/tasks/{task}/images/{image}", get(downloads::image))
        .route("/tasks/{task}/approvals/{approval}", get(approval::show).post(approval::decide))
        .route("/tasks/{task}/questions/{question}", post(approval::answer))
        .route("/tasks/{task}/changes", get(changes::of_task))
        .route("/tasks/{task}/undo", post(shipping::undo))
        .route("/schedules", get(schedules::show))
        .route("/schedules/{schedule}", post(schedules::act))
        .route("/schedules/{schedule}/delete", post(schedules::delete))
        .route("/tasks/{task}/reopen", post(shipping::reopen))
        .route("/projects", get(projects::show))
        .route("/workspaces/{workspace}/changes", get(changes::of_workspace))
        .route("/workspaces/{workspace}/publish", post(shipping::publish))
        .route("/workspaces/{workspace}/merge", post(shipping::merge))
        .route("/workspaces/{workspace}/close", post(shipping::close))
        .route("/workspaces/{workspace}/sync", post(shipping::sync))
        .route("/workspaces/{workspace}/preview", post(previews::ask_for))
        .route("/workspaces/{workspace}/download", get(files::download))
        .route("/workspaces/{workspace}/file", get(files::page))
        .route("/previews/{preview}", get(previews::open).post(previews::agree))
        .route("/previews/{preview}/hosts", get(previews::hosts).post(previews::allow))
        .route("/devices", get(devices::show))
        .route("/devices/{device}/remark", post(devices::remark))
        .route("/devices/{device}/remove", post(devices::remove))
        .route("/apps", get(apps::show).post(apps::create_token))
        .route("/apps/{grant}/revoke", post(apps::revoke))
        .route("/activity", get(activity::show))
        .route("/activity.csv", get(activity::export))
        .route("/notifications", get(notifications::show).post(notifications::add))
        .route("/notifications/{channel}/change", post(notifications::change))
        .route("/notifications/{channel}/test", post(notifications::test))
        .route("/notifications/{channel}/remove", post(notifications::remove))
        .route("/account", get(account::show))
        .route("/account/password", post(account::change_password))
        .route("/account/recovery-codes", post(account::renew_recovery_codes))
        .route("/account/browsers/{session}/sign-out", post(account::sign_out_browser))
        .route("/account/second-factor", get(second_factor::offer).post(second_factor::turn_on))
        .route("/account/second-factor/remove", post(second_factor::turn_off))
}

/// What the layout around every page needs.
struct Frame {
    account: String,
    /// The path of the tab that the page belongs under.
    tab: &'static str,
}

impl Frame {
    /// The pages that share the last tab.
    const SETTINGS: [(&str, &str); 6] = [
        ("/devices", "Computers"),
        ("/schedules", "Schedules"),
        ("/notifications", "Notifications"),
        ("/apps", "Apps"),
        ("/activity", "Activity"),
        ("/account", "Account"),
    ];

    fn new(person: &SignedIn, tab: &'static str) -> Self {
        Self { account: person.name.clone(), tab }
    }

    fn is_setting(&self) -> bool {
        Self::SETTINGS.iter().any(|(path, _)| *path == self.tab)
    }

    fn around<T: askama::Template>(self, page: impl FnOnce(Self) -> T) -> PageResult {
        Ok(Page(page(self)).into_response())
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

/// The ledger's own words for what it lacks name a tool.
fn or_missing(error: Error) -> Error {
    if error.code == Code::NotFound { missing() } else { error }
}
