//! The commands that an agent asks to run outside its sandbox. A person approves each.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use longarm_protocol::{Code, Note, Result, budget};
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
    to go on waiting; it runs only once. If you end your turn, it goes on and you do not hear how it ends.";

/// Dropping it stops those that have not ended.
#[derive(Default)]
pub struct OutsideCommands {
    /// By command line.
    open: Mutex<HashMap<String, Shared<BoxFuture<'static, Outcome>>>>,
    denied: Mutex<Vec<String>>,
}

/// In words, with its output.
type Outcome = Result<String>;

impl OutsideCommands {
    /// Gives what to tell the agent.
    pub async fn run(&self, job: &Arc<Job>, workspace: &Workspace, line: &str) -> String {
        let start = || {
            let running =
                AbortOnDropHandle::new(tokio::spawn(run(job.clone(), workspace.clone(), line.into())));
            running.map(|ended| ended.unwrap_or(Ok(String::new()))).boxed().shared()
        };
        let outcome = self.open.lock().entry(line.into()).or_insert_with(start).clone();
        let Ok(outcome) = timeout(ANSWER_WITHIN, outcome).await else { return NOT_YET.into() };
        self.open.lock().remove(line);
        self.in_words(line, outcome)
    }

    /// Waits for those that the agent has left behind, and gives the lines that a person has denied.
    pub async fn finish(&self, job: &Job) -> Vec<String> {
        let open = std::mem::take(&mut *self.open.lock());
        for (line, outcome) in open {
            let words = self.in_words(&line, outcome.await);
            job.advise(format!(
                "The agent ended its turn without hearing what came of `{}` outside the sandbox: {}",
                budget::brief(&line, 200),
                budget::brief(words.lines().next().unwrap_or_default(), 300)
            ));
        }
        std::mem::take(&mut self.denied.lock())
    }

    fn in_words(&self, line: &str, outcome: Outcome) -> String {
        outcome.unwrap_or_else(|error| {
            self.denied.lock().extend((error.code == Code::NotAllowed).then(|| line.into()));
            error.message
        })
    }
}

async fn run(job: Arc<Job>, workspace: Workspace, line: String) -> Outcome {
    let ends = Ends::of(CommandLine::new(&job, &workspace, &line, Mode::Approved)).await?;
    let title = format!("Outside the sandbox, {}: {}", ends.outcome(), budget::brief(&line, 400));
    job.note(Note::new(title).with_output(&ends.output));
    Ok(format!("The command {}.\n{}", ends.outcome(), ends.output))
}
