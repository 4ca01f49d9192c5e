//! `shell_run`, and commands that other tools run.

mod input;

use std::{collections::BTreeSet, io, sync::Arc, time::Duration};

pub use input::{Terminals, type_in};
use longarm_machine::{
    process::{Command, Ending, Launch, shell},
    protected, proxy,
    sandbox::Guard,
};
use longarm_protocol::{Access, Code, Error, Result, budget, fields, refuse, tools::ShellRun};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::input::Terminal;
use crate::{
    policy::Workspace,
    sandbox,
    tasks::{Ask, Job},
};

pub const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

/// Under what the system allows for one argument.
const MAX_LINE_BYTES: usize = if cfg!(windows) { 30_000 } else { 128_000 };

const MAX_HOSTS_NAMED: usize = 10;

pub async fn shell_run(job: Arc<Job>, arguments: ShellRun) -> Result<()> {
    let (workspace, line) = (job.workspace(Access::Ask)?, &arguments.command);
    let time_limit = (arguments.timeout_seconds)
        .map_or(DEFAULT_TIME_LIMIT, |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    let mode = Mode::of(&job, &workspace, arguments.unsandboxed == Some(true));
    let interactive = arguments.interactive == Some(true);
    let mut terminal = interactive.then(|| Terminal::open(&job, line, mode == Mode::Approved));

    let (launch, _guard) = prepare(&job, &workspace, line, mode).await?;
    let command = match &mut terminal {
        None => Command::start(&launch).await.map_err(cannot_run)?,
        Some(terminal) => {
            let (command, keyboard) = Command::start_interactive(&launch).await.map_err(cannot_run)?;
            terminal.connect(keyboard);
            command
        }
    };
    let (job, terminal) = (&job, &terminal);
    let say = |text: String| async move {
        terminal.iter().for_each(|terminal| terminal.show(&text));
        job.say(&text).await;
    };
    let Some(exit_code) = finish(job, command, time_limit, say).await? else {
        job.set(fields! { "timed_out": true });
        refuse!(
            Unavailable,
            "The command timed out after {} s and was stopped. If it needs longer, raise timeout_seconds.",
            time_limit.as_secs_f64()
        );
    };
    job.set(fields! { "exit_code": exit_code });
    Ok(())
}

/// Runs a command line as the workspace's level demands: freely, in the sandbox, or once a person approves.
/// Gives its exit code, or `None` if it ran out of time. Sets the job's `sandboxed` and `hosts_not_approved`.
pub async fn run<Stored: Future<Output = ()>>(
    job: &Arc<Job>,
    workspace: &Workspace,
    line: &str,
    time_limit: Duration,
    output: impl FnMut(String) -> Stored,
) -> Result<Option<i32>> {
    let (launch, _guard) = prepare(job, workspace, line, Mode::of(job, workspace, false)).await?;
    finish(job, Command::start(&launch).await.map_err(cannot_run)?, time_limit, output).await
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    Free,
    Sandboxed,
    Approved,
}

impl Mode {
    fn of(job: &Job, workspace: &Workspace, unsandboxed: bool) -> Self {
        match workspace.access {
            Access::Full => Self::Free,
            _ if unsandboxed || job.daemon.sandbox.is_none() => Self::Approved,
            _ => Self::Sandboxed,
        }
    }
}

async fn prepare(
    job: &Arc<Job>,
    workspace: &Workspace,
    line: &str,
    mode: Mode,
) -> Result<(Launch, Option<Guard>)> {
    if line.len() > MAX_LINE_BYTES {
        refuse!(TooLarge, "The command is over {MAX_LINE_BYTES} bytes. Write it to a file, and run that.");
    }
    job.set(fields! { "sandboxed": mode == Mode::Sandboxed });
    if mode == Mode::Approved {
        job.approve(Ask::to_run(line, &workspace.path)).await?;
    }
    let Some(sandbox) = job.daemon.sandbox.as_ref().filter(|_| mode == Mode::Sandboxed) else {
        let launch = shell(line, workspace.open()?.path());
        let approved = mode == Mode::Approved;
        return Ok((if approved { protected::distrust_bare_repositories(launch) } else { launch }, None));
    };
    let confinement = sandbox::confinement(workspace, ask_about_hosts(job, line))?;
    let launch = shell(line, &confinement.workspace);
    let (launch, guard) = sandbox.confine(launch, confinement).await.map_err(cannot_run)?;
    Ok((launch, Some(guard)))
}

/// Programs say little more than "403" about a host that was refused, so the result names those.
fn ask_about_hosts(job: &Arc<Job>, line: &str) -> proxy::Ask {
    let (job, wanted_by) = (job.clone(), format!("the command:\n\n{}", budget::brief(line, 20_000)));
    let not_approved = Arc::new(Mutex::new(BTreeSet::new()));
    Arc::new(move |host| {
        let (job, not_approved, ask) = (job.clone(), not_approved.clone(), Ask::to_reach(&host, &wanted_by));
        Box::pin(async move {
            let mark = |approved: bool| {
                let mut hosts = not_approved.lock();
                if approved {
                    hosts.remove(&host)
                } else {
                    hosts.insert(host.clone())
                };
                let named: Vec<_> = hosts.iter().take(MAX_HOSTS_NAMED).collect();
                job.set(
                    [("hosts_not_approved".into(), serde_json::json!((!named.is_empty()).then_some(named)))]
                        .into_iter()
                        .collect(),
                );
                approved
            };
            // The command may give up before the person answers.
            mark(false);
            mark(job.approve(ask).await.is_ok())
        })
    })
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
