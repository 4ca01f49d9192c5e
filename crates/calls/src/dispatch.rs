//! Finds each tool's handler from its declared kind.

use std::{collections::HashMap, sync::LazyLock};

use futures_util::future::BoxFuture;
use longarm_protocol::{
    Code, Fields, Result,
    tools::{self, Tool, Visit, kind},
};

use crate::{
    call::{self, Call},
    catalogue::Entry,
    handlers::{Handle, Route},
    outcome::Outcome,
    plan::Plan,
};

type Handler = for<'a> fn(&'a Call<'a>, Fields) -> BoxFuture<'a, Result<Outcome>>;

type Planner = for<'a> fn(&'a Call<'a>, Fields) -> BoxFuture<'a, Result<Plan>>;

#[derive(Default)]
struct Handlers(HashMap<&'static str, (Handler, Option<Planner>)>);

static HANDLERS: LazyLock<Handlers> = LazyLock::new(|| {
    let mut handlers = Handlers::default();
    tools::visit_all(&mut handlers);
    handlers
});

pub fn run<'a>(call: &'a Call<'a>, entry: &Entry, arguments: Fields) -> BoxFuture<'a, Result<Outcome>> {
    HANDLERS.0[entry.name].0(call, arguments)
}

/// What routes a call without making it, for a tool of which every call is a task.
pub fn planner(entry: &Entry) -> Option<Planner> {
    HANDLERS.0[entry.name].1
}

impl<T: Tool<Kind: Serve<T>>> Visit<T> for Handlers {
    fn visit(&mut self) {
        let handler: Handler = |call, arguments| match call::read(arguments) {
            Ok(arguments) => T::Kind::serve(call, arguments),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        };
        self.0.insert(T::NAME, (handler, T::Kind::PLANNER));
    }
}

/// How the gateway serves the tools of one kind.
trait Serve<T> {
    const PLANNER: Option<Planner> = None;

    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>>;
}

impl<T: Tool> Serve<T> for kind::Query {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move { call.forward(call.plan(&arguments).await?).await.map(Outcome::Answer) })
    }
}

impl<T: Tool> Serve<T> for kind::Task {
    const PLANNER: Option<Planner> =
        Some(|call, arguments| Box::pin(async move { call.plan(&call::read::<T>(arguments)?).await }));

    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move { call.run(call.plan(&arguments).await?).await.map(Into::into) })
    }
}

impl<T: Route> Serve<T> for kind::RoutedTask {
    const PLANNER: Option<Planner> =
        Some(|call, arguments| Box::pin(async move { call::read::<T>(arguments)?.route(call).await }));

    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move { call.run(arguments.route(call).await?).await.map(Into::into) })
    }
}

impl<T: Tool> Serve<T> for kind::InnerTask {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        kind::Task::serve(call, arguments)
    }
}

impl<T: Tool> Serve<T> for kind::Part {
    fn serve<'a>(_: &'a Call<'a>, _: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async { Err(Code::InvalidArgument.because("Only a computer begins such a task.")) })
    }
}

impl<T: Tool> Serve<T> for kind::InnerQuery {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        kind::Query::serve(call, arguments)
    }
}

impl<T: Route> Serve<T> for kind::QueryOrTask {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move {
            let plan = arguments.route(call).await?;
            if plan.changes_nothing {
                call.forward(plan).await.map(Outcome::Answer)
            } else {
                call.run(plan).await.map(Into::into)
            }
        })
    }
}

impl<T: Handle> Serve<T> for kind::Local {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move { arguments.handle(call).await.map(T::outcome) })
    }
}

impl<T: Handle, R> Serve<T> for kind::LocalAsking<R> {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        kind::Local::serve(call, arguments)
    }
}
