//! Installs an agent's pinned ACP adapter with npm.

use std::{
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use longarm_machine::{
    environment,
    process::{Launch, Tree},
    time_limit::within,
};
use longarm_protocol::{Code, Result};
use tokio::{sync::Mutex, time::Instant};

use crate::{acp::Stderr, profile::Adapter};

const TIME_LIMIT: Duration = Duration::from_secs(15 * 60);
const PROGRESS_EVERY: Duration = Duration::from_secs(10);

/// Two peers that start together share one install.
static INSTALLING: Mutex<()> = Mutex::const_new(());

impl Adapter {
    pub fn folder(&self, support: &Path) -> PathBuf {
        support.join(format!("{}-{}", self.program, self.version))
    }

    /// Returns the adapter's program.
    pub async fn install(&self, support: &Path, mut progress: impl FnMut(String)) -> Result<PathBuf> {
        let folder = self.folder(support);
        let find = || which::which_in(self.program, Some(folder.join("node_modules/.bin")), &folder);
        if let Ok(program) = find() {
            return Ok(program);
        }
        let package = format!("{}@{}", self.package, self.version);
        let install = async {
            let _alone = INSTALLING.lock().await;
            if find().is_err() {
                npm_install(&package, &folder).await?;
            }
            find().map_err(io::Error::other)
        };
        let mut install = std::pin::pin!(within(TIME_LIMIT, install));
        let (started, mut ticks) = (Instant::now(), tokio::time::interval(PROGRESS_EVERY));
        let outcome = loop {
            tokio::select! {
                biased;
                _ = ticks.tick() => {
                    progress(format!("Installing {package}, needed once ({} s so far)", started.elapsed().as_secs()));
                }
                outcome = &mut install => break outcome.unwrap_or_else(|_| Err(io::ErrorKind::TimedOut.into())),
            }
        };
        outcome.map_err(|error| {
            Code::AgentUnavailable.because(format!(
                "The adapter {package} could not be installed. It needs Node.js 22 or later, with npm, on the \
                 device's PATH, and access to the npm registry. Mend that and try again. Cause: {error}"
            ))
        })
    }
}

/// Works beside `folder` and renames at the end, so that an install cut short is never taken for a whole one.
async fn npm_install(package: &str, folder: &Path) -> io::Result<()> {
    let npm = environment::find_program("npm").ok_or_else(|| io::Error::other("npm was not found"))?;
    let staging = folder.with_added_extension("partial");
    let _ = tokio::fs::remove_dir_all(&staging).await;
    tokio::fs::create_dir_all(&staging).await?;
    let launch = Launch::new(npm, environment::inherited(), &staging)
        .args(["install", "--prefix", ".", "--ignore-scripts", "--engine-strict", "--no-audit", "--no-fund"])
        .args(["--loglevel=error", package]);
    let (mut tree, mut pipes) = Tree::spawn(&launch).await?;
    let mut stderr = Stderr::follow(pipes.stderr);
    tokio::io::copy(&mut pipes.stdout, &mut tokio::io::sink()).await?;
    if !tree.wait().await?.success() {
        return Err(io::Error::other(format!("npm failed.{}", stderr.last_words().await)));
    }
    let _ = tokio::fs::remove_dir_all(folder).await;
    tokio::fs::rename(&staging, folder).await
}
