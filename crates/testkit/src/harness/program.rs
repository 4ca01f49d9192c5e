//! The built binaries, run with a state folder of their own and next to nothing of ours.

use std::{
    fs::File,
    path::{Path, PathBuf},
    process::{ExitStatus, Stdio},
};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use tokio::{
    io::AsyncWriteExt,
    process::{Child, Command},
};

use super::PATIENCE;

/// A binary of this workspace: from `LONGARM_BINARIES`, or else from the build that made the running test.
pub fn binary(name: &str) -> PathBuf {
    let own = std::env::current_exe().unwrap();
    let folders = std::env::var_os("LONGARM_BINARIES")
        .map(PathBuf::from)
        .into_iter()
        .chain(own.ancestors().skip(1).take(2).map(Into::into));
    let found = folders.map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built; run the tests with `cargo test --workspace`"))
}

/// A user's home folder, with Longarm's state inside it.
pub struct Home {
    folder: TempDir,
    /// Added to each command's environment.
    pub env: Vec<(String, String)>,
    /// The bytes of heap and stacks that each command may have. It needs `prlimit`, and children inherit it.
    pub memory_cap: Option<u64>,
    /// Another build of `longarm`, to run in place of this one.
    pub program: Option<PathBuf>,
}

pub struct Outcome {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Default for Home {
    fn default() -> Self {
        Self {
            folder: TempDir::with_prefix_in("longarm-", std::env::temp_dir().canonicalize().unwrap())
                .unwrap(),
            env: Vec::new(),
            memory_cap: None,
            program: None,
        }
    }
}

impl Home {
    /// Where `program` is `longarm`.
    pub fn running(program: PathBuf) -> Self {
        Self { program: Some(program), ..Self::default() }
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// `LONGARM_HOME`.
    pub fn state(&self) -> PathBuf {
        self.path().join("state")
    }

    /// Makes its commands run a copy of the binary, which the test may delete or replace.
    pub async fn install_program(&mut self) -> PathBuf {
        let copy = self.path().join("longarm");
        // A file that this process wrote could still be open in another test's fork, and so refuse to run.
        assert!(Command::new("cp").arg(binary("longarm")).arg(&copy).status().await.unwrap().success());
        self.program.insert(copy).clone()
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let program = self.program.clone().unwrap_or_else(|| binary("longarm"));
        let mut command = Command::new(&program);
        if let Some(bytes) = self.memory_cap {
            command = Command::new("prlimit");
            command.arg(format!("--data={bytes}:")).arg(program);
        }
        command.args(args).current_dir(self.path()).stdin(Stdio::null()).kill_on_drop(true);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command.env("HOME", self.path()).env("LONGARM_HOME", self.state()).envs(self.env.iter().cloned());
        command
    }

    pub async fn try_run(&self, args: &[&str], stdin: &str) -> Outcome {
        let mut child = self
            .command(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // It may exit without reading.
        let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes()).await;
        let output = tokio::time::timeout(PATIENCE, child.wait_with_output())
            .await
            .expect("the command ends")
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Outcome { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs a command that must succeed, and returns its standard output, trimmed.
    pub async fn run(&self, args: &[&str]) -> String {
        let outcome = self.try_run(args, "").await;
        assert!(outcome.status.success(), "longarm {args:?}: {}", outcome.stderr);
        outcome.stdout.trim().to_owned()
    }

    /// Runs a command that must fail with one line, and returns that line.
    pub async fn refusal(&self, args: &[&str]) -> String {
        let outcome = self.try_run(args, "").await;
        assert!(
            !outcome.status.success() && outcome.stderr.lines().count() == 1,
            "longarm {args:?}: {}",
            outcome.stderr
        );
        outcome.stderr
    }

    /// Starts a lasting command. What it prints is added to the file `log` in this folder.
    pub fn spawn(&self, args: &[&str]) -> Process {
        let path = self.path().join("log");
        let log = File::options().create(true).append(true).open(&path).unwrap();
        let start = log.metadata().unwrap().len() as usize;
        Process {
            child: self.command(args).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap(),
            log: path,
            start,
        }
    }
}

/// Killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
    start: usize,
}

impl Process {
    pub fn id(&self) -> u32 {
        self.child.id().expect("it is running")
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.id() as i32).unwrap(), signal).unwrap();
    }

    pub fn signal_if_running(&mut self, signal: Signal) {
        if self.child.try_wait().unwrap().is_none() {
            self.signal(signal);
        }
    }

    /// What it has printed so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(
            std::fs::read(&self.log).unwrap_or_default().get(self.start..).unwrap_or_default(),
        )
        .into_owned()
    }

    /// Waits until it prints `text`. False if it exits first.
    pub async fn prints(&mut self, text: &str) -> bool {
        super::eventually(text, async || {
            let exited = self.child.try_wait().unwrap().is_some();
            self.log().contains(text).then_some(true).or(exited.then_some(false))
        })
        .await
    }

    pub async fn exit(&mut self) -> ExitStatus {
        tokio::time::timeout(PATIENCE, self.child.wait()).await.expect("the process exits").unwrap()
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.child.kill().await.unwrap();
    }

    /// SIGTERM, and the wait for its exit.
    pub async fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.exit().await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- {}\n{}", self.log.display(), self.log());
        }
    }
}

/// Whether a process exists and is no zombie.
pub fn is_alive(pid: u32) -> bool {
    let state = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output()
        .unwrap()
        .stdout;
    state.trim_ascii().first().is_some_and(|&state| state != b'Z')
}
