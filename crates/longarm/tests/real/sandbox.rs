//! The sandbox itself, on real bubblewrap.

mod files;
mod leftovers;
mod network;
mod shell_run;
mod start_and_end;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use longarm_machine::{
    process::{Command, Ending, shell},
    sandbox::{Confinement, Sandbox},
};
use tokio_util::sync::CancellationToken;

/// A home folder with a project in it.
struct Home {
    path: PathBuf,
    project: PathBuf,
    sandbox: Sandbox,
}

impl Home {
    async fn new() -> Self {
        let path = std::env::home_dir().unwrap();
        let project = path.join("my projéct");
        fs::create_dir(&project).unwrap();
        outside(&path, "git config --global user.name Tester; git config --global user.email t@example.com");
        Self { sandbox: Sandbox::probe(&path.join("state")).await.unwrap(), path, project }
    }

    async fn with_repository() -> Self {
        let home = Self::new().await;
        outside(&home.project, "git init -q -b main; echo one >file; git add .; git commit -qm first");
        home
    }

    async fn run(&self, line: &str) -> String {
        self.run_in(offline(&self.project), line).await
    }

    /// The output of a command that must succeed.
    async fn run_in(&self, confinement: Confinement, line: &str) -> String {
        let launch = shell(line, &confinement.workspace);
        let (launch, _guard) = self.sandbox.confine(launch, confinement).await.unwrap();
        output_of(Command::start(&launch).await.unwrap()).await
    }
}

fn offline(workspace: &Path) -> Confinement {
    Confinement::new(workspace, Arc::new(|_| Box::pin(async { false })))
}

async fn output_of(command: Command) -> String {
    let mut output = String::new();
    let keep = |text: String| {
        output += &text;
        async {}
    };
    let ending = command.finish(Duration::from_secs(60), &CancellationToken::new(), keep).await.unwrap();
    assert_eq!(ending, Ending::Exited(0), "{output}");
    output
}

fn outside(folder: &Path, line: &str) -> String {
    let output = std::process::Command::new("sh").args(["-ec", line]).current_dir(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
