//! The commands that an agent asks to run outside its sandbox. A person approves each.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use longarm_protocol::{Note, budget};
use parking_lot::Mutex;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    commands::{CommandLine, Ends, Mode},
    job::Job,
    policy::Workspace,
};

/// Codex gives up on a tool after a minute.
const ANSWER_WITHIN: Duration = Duration::from_secs(50);

const NOT_YET: &str = "It waits for the user's approval, or is still running. Call this tool again with the same command \
    to go on waiting; it runs only once. It is stopped if you end your turn.";

/// By command line. Dropping it stops those that have not ended.
#[derive(Default)]
pub struct OutsideCommands(Mutex<HashMap<String, Shared<BoxFuture<'static, String>>>>);

impl OutsideCommands {
    /// Gives what to tell the agent.
    pub async fn run(&self, job: &Arc<Job>, workspace: &Workspace, line: &str) -> String {
        let start = || {
            let running =
                AbortOnDropHandle::new(tokio::spawn(run(job.clone(), workspace.clone(), line.into())));
            running.map(Result::unwrap_or_default).boxed().shared()
        };
        let outcome = self.0.lock().entry(line.into()).or_insert_with(start).clone();
        let Ok(outcome) = timeout(ANSWER_WITHIN, outcome).await else { return NOT_YET.into() };
        self.0.lock().remove(line);
        outcome
    }
}

async fn run(job: Arc<Job>, workspace: Workspace, line: String) -> String {
    match Ends::of(CommandLine::new(&job, &workspace, &line, Mode::Approved)).await {
        Ok(ends) => {
            let title = format!("Outside the sandbox, {}: {}", ends.outcome(), budget::brief(&line, 400));
            job.note(Note::new(title).with_output(&ends.output));
            format!("The command {}.\n{}", ends.outcome(), ends.output)
        }
        Err(error) => error.message,
    }
}
