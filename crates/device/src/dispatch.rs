//! Finds the function behind an operation. The table is made from the tools' declarations, so it has no list to
//! keep, and a tool that lacks its function does not compile.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
};

use futures_util::future::BoxFuture;
use longarm_protocol::{
    Access, Code, Features, Result, fields_of,
    frames::{Operation, Reply},
    tools::{Tool, Visit, kind, visit_all},
};

use crate::{
    artifacts::Artifacts,
    checkpoints::Reach,
    job::{Job, Output},
    lines::{Line, Precedence},
    services::Services,
    tools::{AnswerQuery, Query, RunTask, Task},
};

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    visit_all(&mut table);
    table
});

/// A task with its arguments read, not yet begun.
pub struct Work {
    pub line: Line,
    pub precedence: Precedence,
    pub needs_agent_slot: bool,
    pub begin: Begin,
}

type Begin = Box<dyn FnOnce(Arc<Job>, &Services) -> BoxFuture<'_, Result<()>> + Send>;
type Answer = Result<(Reply, Artifacts)>;

pub fn task(operation: &Operation) -> Result<Work> {
    find(&TABLE.tasks, operation)?(operation)
}

pub async fn query(services: &Services, operation: &Operation) -> Answer {
    find(&TABLE.queries, operation)?(services, operation).await
}

fn find<F: Copy>(functions: &ByName<F>, operation: &Operation) -> Result<F> {
    Features::ours().check(operation)?;
    let tool = operation.tool.as_str();
    functions.get(tool).copied().ok_or_else(|| {
        Code::Unavailable
            .because(format!("This computer's Longarm does not know {tool}. The user must upgrade it there."))
    })
}

fn prepare<T: RunTask>(operation: &Operation) -> Result<Work> {
    let arguments: T = arguments(operation)?;
    let needed = needed::<T>(operation).map(|(path, access)| (path.to_owned(), access));
    let usual_line = || {
        operation
            .workspace
            .as_ref()
            .map_or(Line::Scope(T::DECLARATION.scope), |path| Line::Workspace(PathBuf::from(path)))
    };
    Ok(Work {
        line: arguments.line().unwrap_or_else(usual_line),
        precedence: arguments.precedence(),
        needs_agent_slot: T::NEEDS_AGENT_SLOT,
        begin: Box::new(move |job, services| {
            Box::pin(async move {
                let workspace = needed.map(|(path, access)| job.workspace_at(&path, access)).transpose()?;
                let checkpointed = workspace.clone().filter(|_| T::IS_CHECKPOINTED);
                let reach = match (arguments.precedence(), &checkpointed) {
                    (Precedence::File(path), Some(workspace)) => {
                        let real = workspace.path.join(path);
                        Reach::File(real.strip_prefix(&workspace.path).unwrap_or(&real).to_owned())
                    }
                    (Precedence::WholeFolder, _) => Reach::KeptFiles,
                    _ => Reach::Anywhere,
                };
                let work =
                    arguments.run(Task { output: Output::of(job.clone()), job: &job, services, workspace });
                match checkpointed {
                    Some(workspace) => services.checkpoints.around(&job, &workspace, reach, work).await,
                    None => work.await,
                }
            })
        }),
    })
}

fn answer<'a, T: AnswerQuery>(services: &'a Services, operation: &'a Operation) -> BoxFuture<'a, Answer> {
    Box::pin(async move {
        let arguments: T = arguments(operation)?;
        let workspace = needed::<T>(operation)
            .map(|(path, access)| services.device.policy.rules().workspace(path, access));
        let mut query = Query {
            services,
            workspace: workspace.transpose()?,
            has_shell: operation.has_shell,
            facts: Vec::new(),
            artifacts: Artifacts::default(),
        };
        let fields = fields_of(arguments.answer(&mut query).await?);
        Ok((Reply { fields, facts: query.facts, artifacts: query.artifacts.named() }, query.artifacts))
    })
}

/// The call's workspace, and the level that the tool's declaration demands of it.
fn needed<T: Tool>(operation: &Operation) -> Option<(&Path, Access)> {
    operation.workspace.as_deref().map(Path::new).zip(T::DECLARATION.access)
}

fn arguments<T: Tool>(operation: &Operation) -> Result<T> {
    let mismatch = |_| {
        Code::InvalidArgument.because(format!(
            "The computer cannot read these {} arguments. The user must upgrade Longarm there.",
            T::NAME
        ))
    };
    serde_json::from_str(operation.arguments.get()).map_err(mismatch)
}

type ByName<F> = HashMap<&'static str, F>;
type TaskFunction = fn(&Operation) -> Result<Work>;
type QueryFunction = for<'a> fn(&'a Services, &'a Operation) -> BoxFuture<'a, Answer>;

#[derive(Default)]
struct Table {
    tasks: ByName<TaskFunction>,
    queries: ByName<QueryFunction>,
}

impl<T: Tool<Kind: Enter<T>>> Visit<T> for Table {
    fn visit(&mut self) {
        T::Kind::enter(self);
    }
}

/// What a kind of tool demands of the daemon.
trait Enter<T> {
    fn enter(table: &mut Table);
}

impl<T: AnswerQuery> Enter<T> for kind::Query {
    fn enter(table: &mut Table) {
        table.queries.insert(T::NAME, answer::<T>);
    }
}

impl<T: AnswerQuery> Enter<T> for kind::InnerQuery {
    fn enter(table: &mut Table) {
        <kind::Query as Enter<T>>::enter(table);
    }
}

impl<T: RunTask> Enter<T> for kind::Task {
    fn enter(table: &mut Table) {
        table.tasks.insert(T::NAME, prepare::<T>);
    }
}

impl<T: RunTask> Enter<T> for kind::RoutedTask {
    fn enter(table: &mut Table) {
        <kind::Task as Enter<T>>::enter(table);
    }
}

impl<T: RunTask> Enter<T> for kind::InnerTask {
    fn enter(table: &mut Table) {
        <kind::Task as Enter<T>>::enter(table);
    }
}

impl<T: AnswerQuery + RunTask> Enter<T> for kind::QueryOrTask {
    fn enter(table: &mut Table) {
        <kind::Query as Enter<T>>::enter(table);
        <kind::Task as Enter<T>>::enter(table);
    }
}

impl<T: AnswerQuery, R> Enter<T> for kind::LocalAsking<R> {
    fn enter(table: &mut Table) {
        <kind::Query as Enter<T>>::enter(table);
    }
}

impl<T> Enter<T> for kind::Part {
    fn enter(_: &mut Table) {}
}

impl<T> Enter<T> for kind::Local {
    fn enter(_: &mut Table) {}
}
