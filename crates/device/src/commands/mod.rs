//! Runs command lines as a workspace's level demands: freely, in the sandbox, or once a person approves.

mod terminal;

use std::{collections::BTreeSet, io, sync::Arc, time::Duration};

use longarm_machine::{
    process::{Command, Ending, Launch, shell},
    protected, proxy,
    sandbox::Guard,
};
use longarm_protocol::{Access, Code, Error, Question, Result, budget, refuse, tools::Sandboxing};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

pub use self::terminal::Terminals;
use crate::{
    job::{Job, Output},
    policy::Workspace,
    sandbox,
};

pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// Under what the system allows for one argument.
const MAX_LINE_BYTES: usize = if cfg!(windows) { 30_000 } else { 128_000 };

const MAX_HOSTS_NAMED: usize = 10;

pub struct CommandLine<'a> {
    pub job: &'a Arc<Job>,
    pub workspace: &'a Workspace,
    pub line: &'a str,
    pub time_limit: Duration,
    /// Asks to leave the sandbox.
    pub unsandboxed: bool,
    pub sandboxing: Output<Sandboxing>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Free,
    Sandboxed,
    Approved,
}

impl CommandLine<'_> {
    /// Gives its exit code, or `None` if it ran out of time.
    pub async fn run<Stored: Future<Output = ()>>(
        &self,
        output: impl FnMut(String) -> Stored,
    ) -> Result<Option<i32>> {
        let (launch, _guard) = self.prepare().await?;
        finish(self.job, Command::start(&launch).await.map_err(cannot_run)?, self.time_limit, output).await
    }

    /// As [`Self::run`], with a terminal that other tasks can type into. What it shows is the job's output.
    pub async fn run_interactive(&self, terminals: &Terminals) -> Result<Option<i32>> {
        let job = self.job;
        let mut terminal = terminals.open(job.id, self.line, self.mode() == Mode::Approved);
        let (launch, _guard) = self.prepare().await?;
        let (command, keyboard) = Command::start_interactive(&launch).await.map_err(cannot_run)?;
        terminal.connect(keyboard);
        job.release_line();
        let say = |text: String| {
            terminal.show(&text);
            async move { job.say(&text).await }
        };
        finish(job, command, self.time_limit, say).await
    }

    fn mode(&self) -> Mode {
        match self.workspace.access {
            Access::Full => Mode::Free,
            _ if self.unsandboxed || self.job.device.sandbox.is_none() => Mode::Approved,
            _ => Mode::Sandboxed,
        }
    }

    async fn prepare(&self) -> Result<(Launch, Option<Guard>)> {
        let (&Self { job, workspace, line, .. }, mode) = (self, self.mode());
        if line.len() > MAX_LINE_BYTES {
            refuse!(
                TooLarge,
                "The command is over {MAX_LINE_BYTES} bytes. Write it to a file, and run that."
            );
        }
        self.sandboxing.edit(|sandboxing| sandboxing.sandboxed = Some(mode == Mode::Sandboxed));
        if mode == Mode::Approved {
            job.approve(Question::RunUnsandboxed { line: line.into(), folder: workspace.path.clone() })
                .await?;
        }
        let Some(sandbox) = job.device.sandbox.as_ref().filter(|_| mode == Mode::Sandboxed) else {
            let launch = shell(line, workspace.open()?.path());
            let approved = mode == Mode::Approved;
            return Ok((if approved { protected::distrust_bare_repositories(launch) } else { launch }, None));
        };
        let confinement = sandbox::confinement(workspace, self.ask_about_hosts())?;
        let launch = shell(line, &confinement.workspace);
        let (launch, guard) = sandbox.confine(launch, confinement).await.map_err(cannot_run)?;
        Ok((launch, Some(guard)))
    }

    /// Programs say little more than "403" about a host that was refused, so the result names those.
    fn ask_about_hosts(&self) -> proxy::Ask {
        let (job, sandboxing) = (self.job.clone(), self.sandboxing.clone());
        let wanted_by = format!("the command:\n\n{}", budget::brief(self.line, 20_000));
        let not_approved = Arc::new(Mutex::new(BTreeSet::new()));
        Arc::new(move |host| {
            let (job, sandboxing, not_approved) = (job.clone(), sandboxing.clone(), not_approved.clone());
            let question = Question::Connect { host: host.clone(), wanted_by: wanted_by.clone() };
            Box::pin(async move {
                let mark = |approved: bool| {
                    let mut hosts = not_approved.lock();
                    if approved {
                        hosts.remove(&host)
                    } else {
                        hosts.insert(host.clone())
                    };
                    let named = hosts.iter().take(MAX_HOSTS_NAMED).cloned().collect();
                    sandboxing.edit(|sandboxing| sandboxing.hosts_not_approved = named);
                    approved
                };
                // The command may give up before the person answers.
                mark(false);
                mark(job.approve(question).await.is_ok())
            })
        })
    }
}

async fn finish<Stored: Future<Output = ()>>(
    job: &Job,
    command: Command,
    time_limit: Duration,
    output: impl FnMut(String) -> Stored,
) -> Result<Option<i32>> {
    let cancel = CancellationToken::new();
    let pass_on_stop = async {
        job.stopped().await;
        cancel.cancel();
        std::future::pending().await
    };
    let ending = tokio::select! {
        ending = command.finish(time_limit, &cancel, output) => ending.map_err(cannot_run)?,
        never = pass_on_stop => never,
    };
    match ending {
        Ending::Exited(code) => Ok(Some(code)),
        Ending::TimedOut => Ok(None),
        Ending::Cancelled => Err(job.stopped().await),
    }
}

fn cannot_run(error: io::Error) -> Error {
    Code::Unavailable.because(format!("The computer could not run the command: {error}."))
}
