//! Runs command lines as a workspace's level demands: freely, in the sandbox, or once a person approves.

mod ends;
mod symptoms;
mod terminal;

use std::{collections::BTreeSet, io, sync::Arc, time::Duration};

use longarm_machine::{
    git::Step,
    process::{Command, Ending, Launch, shell},
    protected, proxy,
    sandbox::Session,
};
use longarm_protocol::{Access, Code, Error, Question, Result, budget, refuse, tools::Sandboxing};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::symptoms::Symptoms;
pub use self::{ends::Ends, terminal::Terminals};
use crate::{
    confined,
    job::{Job, Output},
    listening,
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
    pub mode: Mode,
    /// What runs, where `line` only describes it.
    pub step: Option<&'a Step>,
    pub sandboxing: Output<Sandboxing>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Free,
    Sandboxed,
    Approved,
}

impl Mode {
    /// For a line of the caller's, which may ask to leave the sandbox.
    pub fn for_caller(job: &Job, workspace: &Workspace, unsandboxed: bool) -> Self {
        match workspace.access {
            Access::Full => Self::Free,
            _ if unsandboxed => Self::Approved,
            _ => Self::confined(job),
        }
    }

    /// For what the project says to run. A token that may only write files must not get to run them.
    pub fn for_project(job: &Job, workspace: &Workspace) -> Self {
        if workspace.access == Access::Full && job.has_shell { Self::Free } else { Self::confined(job) }
    }

    fn confined(job: &Job) -> Self {
        if job.device.sandbox.is_some() { Self::Sandboxed } else { Self::Approved }
    }
}

impl<'a> CommandLine<'a> {
    /// With the usual time limit, and no part in the task's output.
    pub fn new(job: &'a Arc<Job>, workspace: &'a Workspace, line: &'a str, mode: Mode) -> Self {
        Self {
            job,
            workspace,
            line,
            time_limit: DEFAULT_TIME_LIMIT,
            mode,
            step: None,
            sandboxing: Output::unreported(),
        }
    }

    /// Gives its exit code, or `None` if it ran out of time.
    pub async fn run<Stored: Future<Output = ()>>(
        &self,
        output: impl FnMut(String) -> Stored,
    ) -> Result<Option<i32>> {
        let start = async |launch: &Launch| Command::start(launch).await;
        self.run_started_by(start, output).await
    }

    /// As [`Self::run`], with a terminal that other tasks can type into. What it shows is the job's output.
    pub async fn run_interactive(&self, terminals: &Terminals) -> Result<Option<i32>> {
        let job = self.job;
        let terminal = terminals.open(job.id, self.line, self.mode == Mode::Approved);
        let start = async |launch: &Launch| {
            let (command, keyboard) = Command::start_interactive(launch).await?;
            terminal.connect(keyboard);
            job.release_line();
            Ok(command)
        };
        let say = |text: String| {
            terminal.show(&text);
            async move { job.say(&text).await }
        };
        self.run_started_by(start, say).await
    }

    async fn run_started_by<Stored: Future<Output = ()>>(
        &self,
        start: impl AsyncFnOnce(&Launch) -> io::Result<Command>,
        mut output: impl FnMut(String) -> Stored,
    ) -> Result<Option<i32>> {
        let (job, (launch, session)) = (self.job, self.prepare().await?);
        let mut symptoms = Symptoms::default();
        let output = |text: String| {
            session.iter().for_each(|_| symptoms.hear(&text));
            output(text)
        };
        let work = async {
            let command = start(&launch).await.map_err(cannot_run)?;
            let starter =
                job.device.servers.add(&self.workspace.path, &launch.family, session.as_ref(), Vec::new());
            listening::watch(job, &starter, finish(job, command, self.time_limit, output)).await
        };
        let Some(session) = &session else { return work.await };
        let forwarded = confined::forward_local_ports(job, session).await?;
        let work = async {
            let outcome = work.await;
            confined::close_local_ports(job, forwarded);
            (outcome, session.end().await)
        };
        let exit_code = confined::attend(job, session, work).await?;
        symptoms.explain(self, session, exit_code).into_iter().for_each(|sentence| job.advise(sentence));
        Ok(exit_code)
    }

    /// Lets it reach these ports of the computer's own, if it has a sandbox.
    pub async fn open_local_ports(&self, ports: &[u16]) -> Result<()> {
        let ports = if self.mode == Mode::Sandboxed { ports } else { &[] };
        confined::open_local_ports(self.job, self.workspace, ports, || self.in_words()).await
    }

    fn in_words(&self) -> String {
        match self.step {
            Some(step) => step.in_words.clone(),
            None => format!("the command:\n\n{}", budget::brief(self.line, 20_000)),
        }
    }

    async fn prepare(&self) -> Result<(Launch, Option<Session>)> {
        let (&Self { job, workspace, line, .. }, mode) = (self, self.mode);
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
        let launch = self.step.map_or_else(|| shell(line, &workspace.path), |step| step.launch.clone());
        let Some(sandbox) = job.device.sandbox.as_ref().filter(|_| mode == Mode::Sandboxed) else {
            workspace.open()?;
            let approved = mode == Mode::Approved;
            return Ok((if approved { protected::distrust_bare_repositories(launch) } else { launch }, None));
        };
        let mut confinement =
            sandbox::confinement(&job.device.policy.rules(), workspace, self.ask_about_hosts())?;
        confinement.terms.has_owners_git = self.step.is_some();
        confinement.writable.extend(self.step.map(|step| step.writable.clone()));
        let confining = async { sandbox.confine(launch, confinement).await.map_err(cannot_run) };
        let (launch, session) = job.unless_stopped(confining).await?;
        Ok((launch, Some(session)))
    }

    /// Programs say little more than "403" about a host that was refused, so the result names those.
    fn ask_about_hosts(&self) -> proxy::Ask {
        let (job, sandboxing) = (self.job.clone(), self.sandboxing.clone());
        let wanted_by = self.in_words();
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
