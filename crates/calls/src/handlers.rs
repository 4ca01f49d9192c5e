//! What a tool must bring to the gateway, if its kind is not a plain `Query` or `Task`.

use longarm_protocol::{Result, tools::Tool};

use crate::{call::Call, outcome::Outcome, plan::Plan};

#[diagnostic::on_unimplemented(
    message = "the gateway cannot route `{Self}`",
    note = "implement `Route` for it in `calls/src/tools`, or declare it as a plain `Task`"
)]
pub trait Route: Tool {
    /// Says where the call goes, or refuses it.
    fn route(self, call: &Call) -> impl Future<Output = Result<Plan>> + Send;
}

#[diagnostic::on_unimplemented(
    message = "the gateway cannot answer `{Self}`",
    note = "implement `Handle` for it in `calls/src/tools`, or declare it as a `Query`"
)]
pub trait Handle: Tool {
    fn handle(self, call: &Call) -> impl Future<Output = Result<Self::Output>> + Send;

    /// A tool whose output is a task says so here.
    fn outcome(output: Self::Output) -> Outcome {
        Outcome::answer(output)
    }
}
