//! Finds each tool's handler from its declared kind.

use std::{collections::HashMap, sync::LazyLock};

use futures_util::future::BoxFuture;
use longarm_protocol::{
    Fields, Result,
    tools::{self, Tool, Visit, kind},
};

use crate::{
    call::{self, Call},
    catalogue::Entry,
    handlers::{Handle, Route},
    outcome::Outcome,
};

type Handler = for<'a> fn(&'a Call<'a>, Fields) -> BoxFuture<'a, Result<Outcome>>;

#[derive(Default)]
struct Handlers(HashMap<&'static str, Handler>);

pub fn run<'a>(call: &'a Call<'a>, entry: &Entry, arguments: Fields) -> BoxFuture<'a, Result<Outcome>> {
    static HANDLERS: LazyLock<Handlers> = LazyLock::new(|| {
        let mut handlers = Handlers::default();
        tools::visit_all(&mut handlers);
        handlers
    });
    HANDLERS.0[entry.name](call, arguments)
}

impl<T: Tool<Kind: Serve<T>>> Visit<T> for Handlers {
    fn visit(&mut self) {
        self.0.insert(T::NAME, |call, arguments| match call::read(arguments) {
            Ok(arguments) => T::Kind::serve(call, arguments),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        });
    }
}

/// How the gateway serves the tools of one kind.
trait Serve<T> {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>>;
}

impl<T: Tool> Serve<T> for kind::Query {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move { call.forward(call.plan(&arguments).await?).await.map(Outcome::Answer) })
    }
}

impl<T: Tool> Serve<T> for kind::Task {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move { call.run(call.plan(&arguments).await?).await.map(Into::into) })
    }
}

impl<T: Route> Serve<T> for kind::RoutedTask {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        Box::pin(async move { call.run(arguments.route(call).await?).await.map(Into::into) })
    }
}

impl<T: Tool> Serve<T> for kind::InnerTask {
    fn serve<'a>(call: &'a Call<'a>, arguments: T) -> BoxFuture<'a, Result<Outcome>> {
        kind::Task::serve(call, arguments)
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
