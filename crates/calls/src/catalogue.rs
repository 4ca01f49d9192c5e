//! Every tool, as its declaration describes it, for code that knows a tool only by its name.

use std::{collections::HashMap, ops::Deref, sync::LazyLock};

use longarm_protocol::{
    AiSessionId, Code, DeviceId, Error, Fields, Result, Scope, Scopes,
    frames::Operation,
    tools::{
        self, Declaration, Highlights, Summary, TaskOutput, Tool, Visit, kind,
        rules::{label, prose},
        schema::{self, Parameter},
    },
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

// These are listed with most tools, so each word of their doc comments is paid for many times.

#[derive(Deserialize, JsonSchema)]
pub struct DeviceArguments {
    pub device_id: Option<DeviceId>,
    #[schemars(transform = label)]
    pub device_name: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct TaskArguments {
    /// A fresh UUID; the same one to retry.
    #[schemars(transform = prose, length(max = 200))]
    pub retry_token: Option<String>,
    /// The task goes on after it.
    pub wait_seconds: Option<f64>,
    pub ai_session_id: Option<AiSessionId>,
}

#[derive(Deserialize, JsonSchema)]
pub struct LaterArguments {
    /// RFC 3339.
    #[schemars(transform = label, length(max = 64))]
    pub start_at: Option<String>,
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
    declaration: Declaration,
    pub description: String,
    /// Its own come first.
    pub parameters: Vec<Parameter>,
    pub(crate) own_parameters: usize,
    pub(crate) shares: Shares,
    /// No caller lists or calls it.
    pub is_inner: bool,
    summary: fn(&Operation) -> Option<Summary>,
    highlights: fn(&Fields) -> Highlights,
}

impl Deref for Entry {
    type Target = Declaration;

    fn deref(&self) -> &Declaration {
        &self.declaration
    }
}

impl Entry {
    pub fn starts_task(&self) -> bool {
        self.shares == Shares::Task
    }

    pub fn takes(&self, argument: &str) -> bool {
        self.parameters.iter().any(|parameter| parameter.name == argument)
    }

    fn is_seen_with(&self, scopes: Scopes) -> bool {
        self.scope.is_none_or(|scope| scopes.contains(scope))
    }

    fn has_other_scope_in(&self, scopes: Scopes) -> bool {
        self.or_scope.is_some_and(|scope| scopes.contains(scope))
    }

    /// What every call of it needs.
    pub fn scopes(&self) -> impl Iterator<Item = Scope> {
        let always = self.also.iter().filter(|(_, argument)| argument.is_none());
        self.scope.into_iter().chain(always.map(|&(scope, _)| scope))
    }

    /// Names every scope that is lacking, so that the user need connect again only once.
    pub(crate) fn check_scopes(&self, arguments: Option<&Fields>, held: Scopes) -> Result<()> {
        let is_used = |name: &str| {
            let value = arguments.and_then(|arguments| arguments.get(name));
            value.is_some_and(|value| value != false && value != &Value::Array(Vec::new()))
        };
        let of_arguments = self
            .also
            .iter()
            .filter_map(|&(scope, argument)| Some((argument.filter(|name| is_used(name))?, scope)));
        let of_tool = self.scopes().filter(|_| !self.has_other_scope_in(held));
        let needs = of_tool.map(|scope| (self.name, scope)).chain(of_arguments);
        let lacking: Vec<_> = needs.filter(|&(_, scope)| !held.contains(scope)).collect();
        if lacking.is_empty() { Ok(()) } else { Err(lacking_scopes(&lacking)) }
    }
}

/// The refusal for things that each need a scope which the caller does not hold.
pub fn lacking_scopes(needs: &[(&str, Scope)]) -> Error {
    let reasons: Vec<_> =
        needs.iter().map(|(what, scope)| format!("{what} needs the {scope} scope")).collect();
    let them = if needs.len() == 1 { "it" } else { "them" };
    let message = format!("{}. The user must connect again and grant {them}.", reasons.join(", and "));
    Error {
        missing_scopes: needs.iter().map(|&(_, scope)| scope).collect(),
        ..Code::NotAllowed.because(message)
    }
}

#[derive(Default)]
pub struct Catalogue {
    entries: Vec<Entry>,
    by_name: HashMap<&'static str, usize>,
}

pub fn catalogue() -> &'static Catalogue {
    static CATALOGUE: LazyLock<Catalogue> = LazyLock::new(|| {
        let mut catalogue = Catalogue::default();
        tools::visit_all(&mut catalogue);
        catalogue
    });
    &CATALOGUE
}

/// A stored task may be of a tool that only a newer gateway knows, so each of these has an answer for any name.
impl Catalogue {
    pub fn get(&self, name: &str) -> Option<&Entry> {
        self.by_name.get(name).map(|&index| &self.entries[index])
    }

    pub fn of<T: Tool>(&self) -> &Entry {
        &self.entries[self.by_name[T::NAME]]
    }

    /// In the order in which hosts list them.
    pub fn allowed_by(&self, scopes: Scopes) -> impl Iterator<Item = &Entry> {
        let offered = self.entries.iter().filter(|entry| !entry.is_inner);
        offered.filter(move |entry| entry.is_seen_with(scopes) || entry.has_other_scope_in(scopes))
    }

    /// The tools whose tasks a token may see.
    pub fn seen_with(&self, scopes: Scopes) -> Vec<&'static str> {
        self.entries.iter().filter(|entry| entry.is_seen_with(scopes)).map(|entry| entry.name).collect()
    }

    pub fn title<'a>(&self, name: &'a str) -> &'a str {
        self.get(name).map_or(name, |entry| entry.title)
    }

    pub fn summary(&self, operation: &Operation) -> Option<Summary> {
        (self.get(&operation.tool)?.summary)(operation)
    }

    /// Reads a task's stored output as its tool's type.
    pub fn highlights(&self, name: &str, output: Option<&Fields>) -> Highlights {
        self.get(name).zip(output).map(|(entry, output)| (entry.highlights)(output)).unwrap_or_default()
    }
}

impl<T: Tool<Kind: Listed<T>>> Visit<T> for Catalogue {
    fn visit(&mut self) {
        let (description, mut parameters) = schema::describe::<T>();
        let (own_parameters, shares) = (parameters.len(), T::Kind::SHARES);
        if shares >= Shares::Device {
            parameters.extend(schema::describe::<DeviceArguments>().1);
        }
        if shares >= Shares::Task {
            parameters.extend(schema::describe::<TaskArguments>().1);
        }
        if T::DECLARATION.can_wait {
            parameters.extend(schema::describe::<LaterArguments>().1);
        }
        self.by_name.insert(T::NAME, self.entries.len());
        self.entries.push(Entry {
            declaration: T::DECLARATION,
            description,
            parameters,
            own_parameters,
            shares,
            is_inner: T::Kind::IS_INNER,
            summary: |operation| serde_json::from_str::<T>(operation.arguments.get()).ok()?.summary(),
            highlights: T::Kind::highlights,
        });
    }
}

/// What a tool's kind means for its entry.
pub trait Listed<T: Tool> {
    const SHARES: Shares;
    const IS_INNER: bool = false;

    fn highlights(_: &Fields) -> Highlights {
        Highlights::default()
    }
}

impl<T: Tool> Listed<T> for kind::Local {
    const SHARES: Shares = Shares::Nothing;
}

impl<T: Tool, R> Listed<T> for kind::LocalAsking<R> {
    const SHARES: Shares = Shares::Device;
}

impl<T: Tool> Listed<T> for kind::Query {
    const SHARES: Shares = Shares::Device;
}

impl<T: Tool> Listed<T> for kind::InnerQuery {
    const SHARES: Shares = Shares::Device;
    const IS_INNER: bool = true;
}

macro_rules! listed_as_tasks {
    ($($kind:ident: $is_inner:literal),+) => {$(
        impl<T: Tool<Output: TaskOutput>> Listed<T> for kind::$kind {
            const SHARES: Shares = Shares::Task;
            const IS_INNER: bool = $is_inner;

            fn highlights(output: &Fields) -> Highlights {
                T::Output::deserialize(output).map(|output| output.highlights()).unwrap_or_default()
            }
        }
    )+};
}

listed_as_tasks!(Task: false, RoutedTask: false, QueryOrTask: false, InnerTask: true, Part: true);
