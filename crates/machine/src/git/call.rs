//! One run of git.

use std::{
    ffi::{OsStr, OsString},
    io,
    path::{Path, PathBuf},
    sync::OnceLock,
    time::Duration,
};

use longarm_protocol::{Code, Error, Result, budget, refuse};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Git, Layout, Repository, config::Settings};
use crate::{
    environment::{self, Environment},
    process::{Launch, Pipes, Tree, exit_code},
    sandbox::{Confinement, Role, Sandbox, Terms},
    time_limit::within,
};

const TIME_LIMIT: Duration = Duration::from_secs(10 * 60);
const MOST_OUTPUT: u64 = 64 << 20;

/// Of git's variables, those that say who the user is and how to reach a server. Others could redirect it.
pub(super) const USERS_VARIABLES: &str =
    "GIT_AUTHOR_* GIT_COMMITTER_* GIT_SSH* GIT_SSL_* GIT_ASKPASS GIT_EXEC_PATH";

const QUIET: [(&str, &str); 6] = [
    ("LC_ALL", "C"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    // A partial clone would otherwise fetch in the way that the repository says.
    ("GIT_ALLOW_PROTOCOL", "none"),
    ("GIT_NO_LAZY_FETCH", "1"),
];

pub(super) struct Call {
    launch: Launch,
    settings: Settings,
    input: Vec<u8>,
    confined: Option<(Sandbox, Confinement)>,
}

pub(super) struct Output {
    pub code: i32,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Repository {
    /// A call that leaves the repository as it is.
    pub(super) fn reading(&self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Call {
        // Git LFS stores what it has looked at.
        let lfs = [("lfs.storage", self.scratch.path("lfs").display().to_string())];
        self.confine(self.unconfined(args).settings(lfs), true)
    }

    pub(super) fn writing(&self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Call {
        self.confine(self.unconfined(args), false)
    }

    /// For the few commands that the sandbox would hinder, and that look at no file of the working tree.
    pub(super) fn unconfined(&self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Call {
        Call::new(&self.layout, args).settings(self.config.overrides(self.git.runs_programs))
    }

    pub(super) fn confine(&self, call: Call, read_only: bool) -> Call {
        let confinement = || {
            let (Git { allowed, readable, .. }, role) = (self.git.clone(), Role::Git);
            let terms = Terms {
                project: allowed.clone(),
                allowed,
                readable,
                role,
                read_only,
                ..Terms::new(self.top())
            };
            Confinement { writable: vec![self.scratch.shared.clone()], ..Confinement::offline(terms) }
        };
        Call { confined: self.git.sandbox.clone().map(|sandbox| (sandbox, confinement())), ..call }
    }
}

impl Call {
    pub fn new(layout: &Layout, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        let environment =
            environment::without_secrets_but(&Vec::from_iter(USERS_VARIABLES.split_whitespace()));
        Self::with(environment, &layout.top, args)
            .env("GIT_DIR", &layout.own)
            .env("GIT_WORK_TREE", &layout.top)
    }

    pub fn with(
        mut env: Environment,
        cwd: &Path,
        args: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        env.extend(QUIET.map(|(name, value)| (name.into(), value.into())));
        let launch = Launch::new(git_program(), env, cwd).args(args);
        Self { launch, settings: Vec::new(), input: Vec::new(), confined: None }
    }

    pub fn args(self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self { launch: self.launch.args(args), ..self }
    }

    pub fn env(self, name: &str, value: impl AsRef<OsStr>) -> Self {
        Self { launch: self.launch.env(name, value.as_ref()), ..self }
    }

    pub fn settings(
        mut self,
        settings: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Self {
        self.settings.extend(settings.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    pub fn index(self, file: &Path) -> Self {
        self.env("GIT_INDEX_FILE", file)
    }

    /// Has git find the repository from its folder.
    pub fn without_git_dir(mut self) -> Self {
        self.launch.env.remove(OsStr::new("GIT_DIR"));
        self.settings([("safe.bareRepository", "all")])
    }

    pub fn cwd(mut self, folder: &Path) -> Self {
        self.launch.cwd = folder.to_owned();
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn may_write(mut self, folder: &Path) -> Self {
        if let Some((_, confinement)) = &mut self.confined {
            confinement.writable.push(folder.to_owned());
        }
        self
    }

    /// The output of a command that must succeed, without its line end.
    pub async fn text(self) -> Result<String> {
        self.bytes().await.map(|bytes| line(&bytes))
    }

    pub async fn bytes(self) -> Result<Vec<u8>> {
        let name = self.name();
        self.output().await?.of_success(&name)
    }

    /// The output of a command that says "no" by exiting with 1.
    pub async fn answer(self) -> Result<Option<String>> {
        let name = self.name();
        match self.output().await? {
            Output { code: 1, .. } => Ok(None),
            output => output.of_success(&name).map(|bytes| Some(line(&bytes))),
        }
    }

    /// Up to `limit` bytes of output, after which the command is stopped.
    pub async fn start_of(self, limit: u64) -> Result<Vec<u8>> {
        let name = self.name();
        self.run(limit).await?.of_success(&name)
    }

    pub async fn output(self) -> Result<Output> {
        let name = self.name();
        let output = self.run(MOST_OUTPUT).await?;
        if output.stdout.len() as u64 == MOST_OUTPUT {
            refuse!(
                TooLarge,
                "{name} lists too many files. Add generated ones to .gitignore, or name a path."
            );
        }
        Ok(output)
    }

    fn name(&self) -> String {
        format!("git {}", self.launch.args[0].display())
    }

    async fn run(self, limit: u64) -> Result<Output> {
        let name = self.name();
        match within(TIME_LIMIT, Box::pin(self.spawn(limit))).await {
            Ok(output) => output.map_err(|error| not_started(&error)),
            Err(_) => refuse!(Unavailable, "{name} was stopped after ten minutes. Try it on the device."),
        }
    }

    /// For a caller that runs it in a way of its own.
    pub fn into_launch(self) -> Launch {
        let launch = self.launch.env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        self.settings.into_iter().enumerate().fold(launch, |launch, (index, (key, value))| {
            launch.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value)
        })
    }

    async fn spawn(mut self, limit: u64) -> io::Result<Output> {
        let (input, confined) = (std::mem::take(&mut self.input), self.confined.take());
        let launch = self.into_launch();
        let (launch, session) = match confined {
            Some((sandbox, confinement)) => {
                sandbox.confine(launch, confinement).await.map(|(launch, session)| (launch, Some(session)))?
            }
            None => (launch, None),
        };
        let (mut tree, Pipes { mut stdin, stdout, stderr }) = Tree::spawn(&launch).await?;
        let feed = async move {
            // A command that stops reading says why itself.
            let _ = stdin.write_all(&input).await;
            let _ = stdin.flush().await;
            io::Result::Ok(())
        };
        let finish = async {
            let mut bytes = Vec::new();
            let is_cut = stdout.take(limit).read_to_end(&mut bytes).await? as u64 == limit;
            let code = if is_cut { tree.kill().await.map(|_| 0)? } else { exit_code(tree.wait().await?) };
            Ok((code, bytes))
        };
        let complaints = async {
            let (mut start, mut bytes) = (stderr.take(1 << 20), Vec::new());
            start.read_to_end(&mut bytes).await?;
            tokio::io::copy(&mut start.into_inner(), &mut tokio::io::sink()).await?;
            Ok(line(&bytes))
        };
        let ((), (code, stdout), stderr) = tokio::try_join!(feed, finish, complaints)?;
        let notices = match session {
            Some(session) => session.end().await.notices,
            None => Vec::new(),
        };
        // What it did has not reached the repository, or has lost a race there.
        let failure = (!notices.is_empty()).then(|| Output {
            code: 128,
            stdout: Vec::new(),
            stderr: notices.join(" "),
        });
        Ok(failure.unwrap_or(Output { code, stdout, stderr }))
    }
}

impl Output {
    pub fn of_success(self, name: &str) -> Result<Vec<u8>> {
        let said = budget::tail(&self.stderr, 2_000);
        match self.code {
            0 => Ok(self.stdout),
            _ if said.contains(" filter ") => refuse!(
                NotAllowed,
                "A filter of this repository's failed, or may not run here, so its files cannot be read as git would. \
                 Without a sandbox, only a task that the user approves runs it, or a token with the shell scope at the \
                 level full. {said}"
            ),
            _ if said.contains("cannot lock ref")
                || said.contains(".lock'")
                || said.contains("a lock file") =>
            {
                refuse!(Conflict, "{name} clashed with a branch, or with another git at work: {said}")
            }
            code => refuse!(Unavailable, "{name} failed with status {code}: {said}"),
        }
    }
}

/// Not one that a sandbox's `PATH` may lead to.
pub(super) fn git_program() -> PathBuf {
    static GIT: OnceLock<PathBuf> = OnceLock::new();
    let found = GIT
        .get()
        .cloned()
        .or_else(|| environment::find_program("git").map(|git| GIT.get_or_init(|| git).clone()));
    found.unwrap_or("git".into())
}

pub(super) fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end().to_owned()
}

fn not_started(error: &io::Error) -> Error {
    Code::Unavailable.because(format!("Cannot run git on the device ({error}). It needs git 2.38 or later."))
}
