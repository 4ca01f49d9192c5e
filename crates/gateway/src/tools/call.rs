//! What a tool's handler knows about its call.

use std::{str::FromStr, sync::Arc};

use futures_util::future::BoxFuture;
use longarm_protocol::{AccountId, AiSessionId, Code, DeviceId, Fields, Result, TaskId, WorkspaceId, refuse};
use schemars::JsonSchema;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::catalogue;
use crate::{
    Gateway,
    devices::choice,
    grants::Caller,
    sessions,
    tasks::{self, Task},
};

/// Sends the host a line on how a wait is going, with the seconds waited.
pub type Progress = Box<dyn Fn(f64, String) -> BoxFuture<'static, ()> + Send + Sync>;

/// What the transport adds to a call.
#[derive(Default)]
pub struct Host {
    /// The host's own id of the chat.
    pub conversation: Option<String>,
    pub progress: Option<Progress>,
    /// Ends a wait, and never a task.
    pub hung_up: CancellationToken,
}

// These two are listed with most tools, so each word of their doc comments is paid for many times.

#[derive(JsonSchema)]
pub struct DeviceArguments {
    pub device_id: Option<DeviceId>,
    pub device_name: Option<String>,
}

#[derive(JsonSchema)]
pub struct TaskArguments {
    /// A fresh UUID. Reuse it only to retry this same call.
    pub retry_token: Option<String>,
    /// How long to wait for it; it goes on afterwards.
    pub wait_seconds: Option<f64>,
    pub ai_session_id: Option<AiSessionId>,
}

pub struct Call {
    pub gateway: Gateway,
    pub caller: Arc<Caller>,
    pub host: Host,
    pub device: DeviceArguments,
    pub task: TaskArguments,
    pub(super) workspace_id: Option<WorkspaceId>,
}

impl Call {
    pub(super) fn new(gateway: Gateway, caller: Arc<Caller>, host: Host, arguments: &Fields) -> Result<Self> {
        fn text<T: FromStr>(arguments: &Fields, name: &str) -> Option<T> {
            arguments.get(name)?.as_str()?.parse().ok()
        }
        let device = DeviceArguments {
            device_id: text(arguments, "device_id"),
            device_name: text(arguments, "device_name"),
        };
        let task = TaskArguments {
            retry_token: text(arguments, "retry_token"),
            wait_seconds: arguments.get("wait_seconds").and_then(Value::as_f64),
            ai_session_id: text(arguments, "ai_session_id"),
        };
        if task.wait_seconds.is_some_and(|seconds| seconds < 0.0) {
            refuse!(InvalidArgument, "wait_seconds must be 0 or more.");
        }
        Ok(Self { gateway, caller, host, device, task, workspace_id: text(arguments, "workspace_id") })
    }

    pub fn account(&self) -> AccountId {
        self.caller.account_id
    }

    pub fn stated_device(&self) -> choice::Stated<'_> {
        choice::Stated { id: self.device.device_id, name: self.device.device_name.as_deref() }
    }

    /// The AI session of the host's conversation.
    pub fn conversation(&self) -> Option<AiSessionId> {
        self.host
            .conversation
            .as_ref()
            .map(|conversation| AiSessionId::of_conversation(self.account(), conversation))
    }

    /// The call's AI session: the one stated, or else its conversation's.
    pub async fn session(&self) -> Result<Option<AiSessionId>> {
        match (self.task.ai_session_id, self.conversation()) {
            (Some(stated), _) => {
                sessions::check(&self.gateway, self.account(), stated).await.map(|()| Some(stated))
            }
            (None, Some(own)) => {
                sessions::ensure(&self.gateway, self.account(), own).await.map(|()| Some(own))
            }
            (None, None) => Ok(None),
        }
    }

    /// One of the account's tasks, if the caller's scopes allow its tool.
    pub async fn get_task(&self, id: TaskId) -> Result<Task> {
        let task = tasks::get(&self.gateway.db, self.account(), id).await?;
        let entry = catalogue().get(&task.tool);
        let entry = entry.ok_or_else(|| {
            Code::NotAllowed.because("A newer gateway made that task. Ask again once all are upgraded.")
        })?;
        entry.check_scope(self.caller.scopes).map(|()| task)
    }

    /// The tools whose tasks the caller may see.
    pub fn visible_tools(&self) -> Vec<&'static str> {
        catalogue().allowed_by(self.caller.scopes).map(|entry| entry.name).collect()
    }
}

/// How many rows to read for one page of a list. One more than [`page`] shows tells it that there are more.
pub const PAGE_ROWS: i64 = 41;

/// The leading `rows` that fit in `weight` under the field `name`, and a cursor for the rest.
pub fn page(name: &str, rows: Vec<(impl ToString, Fields)>, weight: usize) -> Fields {
    let (ids, mut rows): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
    let shown = longarm_protocol::budget::count_within(&rows, weight).min(PAGE_ROWS as usize - 1);
    let more = shown < rows.len();
    rows.truncate(shown);
    let mut page = Fields::from_iter([(name.to_owned(), rows.into())]);
    page.extend(
        longarm_protocol::fields! { "more": more, "cursor": more.then(|| ids[shown - 1].to_string()) },
    );
    page
}
