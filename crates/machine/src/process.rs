//! Programs that run as whole trees, and end with their owner.

mod colours;
mod command;
#[cfg(unix)]
mod descendants;
mod family;
#[cfg(unix)]
pub(crate) mod handover;
#[cfg(unix)]
pub(crate) mod keeper;
#[cfg(unix)]
mod order;
#[cfg(target_os = "linux")]
pub(crate) mod sockets;
#[cfg_attr(unix, path = "process/unix.rs")]
#[cfg_attr(windows, path = "process/windows.rs")]
mod system;

use std::{ffi::OsString, io, path::PathBuf, process::ExitStatus, time::Duration};

use tokio::io::{AsyncRead, AsyncWrite};

use crate::{environment::Environment, time_limit::within};
pub(crate) use command::unattended;
pub use command::{Command, Ending, Keyboard, shell};
pub use family::{Family, Listener};
#[cfg(unix)]
pub(crate) use system::KeeperSlot;
#[cfg(target_os = "linux")]
pub(crate) use system::{Keeper, start_helper};
use system::{Stream, reader, writer};

pub type Reader = Box<dyn AsyncRead + Send + Sync + Unpin>;
pub type Writer = Box<dyn AsyncWrite + Send + Sync + Unpin>;

/// What to run. It has no `Debug`, since arguments and variables can hold secrets.
#[derive(Clone)]
pub struct Launch {
    /// A path, or a name to look up on the `PATH` of `env`.
    pub program: PathBuf,
    pub args: Vec<OsString>,
    /// The whole environment: nothing else is inherited.
    pub env: Environment,
    pub cwd: PathBuf,
    pub family: Family,
    /// Set where only this keeper may start it, as the one in a sandbox.
    #[cfg(unix)]
    pub(crate) keeper: Option<KeeperSlot>,
}

impl Launch {
    pub fn new(program: impl Into<PathBuf>, env: Environment, cwd: impl Into<PathBuf>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            env,
            cwd: cwd.into(),
            family: Family::default(),
            #[cfg(unix)]
            keeper: None,
        }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }
}

/// Our ends of a program's standard streams. Dropping `stdin` ends its input.
pub struct Pipes {
    pub stdin: Writer,
    pub stdout: Reader,
    pub stderr: Reader,
}

/// A program and everything that it starts.
///
/// All of it ends when the program exits, when this is dropped, and when this process dies, however
/// it dies. It cannot reach our terminal, so a password prompt fails instead of waiting unseen.
pub struct Tree {
    system: system::Tree,
    family: Family,
}

impl Tree {
    /// Fails with [`io::ErrorKind::NotFound`] when the program or its folder is missing.
    pub async fn spawn(launch: &Launch) -> io::Result<(Self, Pipes)> {
        let (their_stdin, stdin) = io::pipe()?;
        let (stdout, their_stdout) = io::pipe()?;
        let (stderr, their_stderr) = io::pipe()?;
        let pipes = Pipes { stdin: writer(stdin)?, stdout: reader(stdout)?, stderr: reader(stderr)? };
        let streams = [their_stdin.into(), their_stdout.into(), their_stderr.into()];
        Ok((Self::spawn_on(launch, streams).await?, pipes))
    }

    /// Starts a program on the given standard input, output and error.
    async fn spawn_on(launch: &Launch, streams: [Stream; 3]) -> io::Result<Self> {
        let system = system::Tree::spawn(launch, streams).await.map_err(|error| {
            let message = if launch.cwd.is_dir() {
                format!("cannot start {}: {error}", launch.program.display())
            } else {
                format!("the folder {} does not exist", launch.cwd.display())
            };
            io::Error::new(error.kind(), message)
        })?;
        Ok(Self { system, family: launch.family.clone() })
    }

    /// The program's status, once nothing of the tree is left. Cancel safe, and may be repeated.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.system.wait().await;
        self.family.set_keeper(0);
        status
    }

    /// Asks every process to end, and kills those that are left after `grace`.
    pub async fn stop(&mut self, grace: Duration) -> io::Result<ExitStatus> {
        self.system.ask_to_end();
        match within(grace, self.wait()).await {
            Ok(status) => status,
            Err(_) => self.kill().await,
        }
    }

    /// Kills every process, and waits until they are gone.
    pub async fn kill(&mut self) -> io::Result<ExitStatus> {
        self.system.kill();
        self.wait().await
    }
}

/// The status as a shell reports it: a death by signal is 128 plus its number.
pub fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
