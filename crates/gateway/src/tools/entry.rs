//! One tool in the catalogue: its schema, its scope, its hints and its handler.

use futures_util::future::BoxFuture;
use longarm_protocol::{Code, Fields, Result, Scope, Scopes, refuse, tools::Tool};
use serde_json::{Value, json};

use super::{
    Call,
    call::{DeviceArguments, TaskArguments},
    schema::{self, Parameter},
};
use crate::mcp::card;

type Handler = Box<dyn Fn(Call, Fields) -> BoxFuture<'static, Result<Fields>> + Send + Sync>;

/// What a call does to the world. Hosts decide from this whether to ask the person first, so it must be true.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// Changes nothing.
    Reads,
    /// Adds something, and destroys nothing.
    Adds,
    /// Ends or replaces something; doing so twice is the same as once.
    Ends,
    /// Replaces something; doing so twice may differ from once.
    Changes,
    /// Runs code that may do anything, on the computer and beyond.
    Acts,
}

/// The arguments that a tool takes besides its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shares {
    Nothing,
    /// Those that name a device.
    Device,
    /// Those, and the ones that every task takes.
    Task,
}

pub struct Entry {
    pub name: &'static str,
    pub title: &'static str,
    pub description: String,
    pub scope: Option<Scope>,
    pub shares: Shares,
    pub(super) parameters: Vec<Parameter>,
    pub(super) handler: Handler,
    read_only: bool,
    destructive: bool,
    idempotent: bool,
    open_world: bool,
}

impl Entry {
    /// A tool with a handler of its own. Its argument type says which tool it is.
    pub(super) fn new<T: Tool, F>(effect: Effect, shares: Shares, handler: fn(Call, T) -> F) -> Self
    where
        F: Future<Output = Result<Fields>> + Send + 'static,
    {
        let (description, mut parameters) = schema::describe::<T>();
        if shares >= Shares::Device {
            parameters.extend(schema::describe::<DeviceArguments>().1);
        }
        if shares >= Shares::Task {
            parameters.extend(schema::describe::<TaskArguments>().1);
        }
        let handler = move |call, arguments| -> BoxFuture<'static, Result<Fields>> {
            match serde_json::from_value(Value::Object(arguments)) {
                Ok(arguments) => Box::pin(handler(call, arguments)),
                Err(error) => Box::pin(std::future::ready(Err(
                    Code::InvalidArgument.because(format!("Mend the arguments: {error}."))
                ))),
            }
        };
        Self {
            name: T::NAME,
            title: T::TITLE,
            description,
            scope: None,
            shares,
            parameters,
            handler: Box::new(handler),
            read_only: effect == Effect::Reads,
            destructive: matches!(effect, Effect::Ends | Effect::Changes | Effect::Acts),
            idempotent: matches!(effect, Effect::Reads | Effect::Ends),
            open_world: effect == Effect::Acts,
        }
    }

    /// A query that the device answers. It goes to its `workspace_id`'s device, or else to the one chosen.
    pub(super) fn query<T: Tool>() -> Self {
        Self::new(Effect::Reads, Shares::Device, |call, arguments: T| async move {
            call.ask(call.plan(&arguments).await?).await
        })
    }

    /// A task that the device runs, routed as a query is.
    pub fn task<T: Tool>(effect: Effect) -> Self {
        Self::new(effect, Shares::Task, |call, arguments: T| async move {
            call.run(call.plan(&arguments).await?).await
        })
    }

    /// Without this, any token may call it.
    pub(super) fn scope(self, scope: Scope) -> Self {
        Self { scope: Some(scope), ..self }
    }

    pub fn starts_task(&self) -> bool {
        self.shares == Shares::Task
    }

    pub fn is_allowed_by(&self, scopes: Scopes) -> bool {
        self.scope.is_none_or(|scope| scopes.contains(scope))
    }

    pub fn check_scope(&self, scopes: Scopes) -> Result<()> {
        match self.scope {
            Some(scope) if !scopes.contains(scope) => {
                refuse!(
                    NotAllowed,
                    "{} needs the {scope} scope. The user must connect again and grant it.",
                    self.name
                )
            }
            _ => Ok(()),
        }
    }

    /// The tool as `tools/list` shows it.
    pub fn definition(&self) -> Value {
        let security = json!([{ "type": "oauth2", "scopes": Vec::from_iter(self.scope.map(Scope::name)) }]);
        let mut meta = json!({ "securitySchemes": security });
        if card::TOOLS.contains(&self.name) {
            meta["ui"] = json!({ "resourceUri": card::URI });
        }
        json!({
            "name": self.name,
            "title": self.title,
            "description": self.description,
            "inputSchema": schema::publish(&self.parameters),
            "annotations": {
                "readOnlyHint": self.read_only,
                "destructiveHint": self.destructive,
                "idempotentHint": self.idempotent,
                "openWorldHint": self.open_world,
            },
            "securitySchemes": security,
            "_meta": meta,
        })
    }
}
