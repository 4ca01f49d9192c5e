//! What a tree and a sandbox tell each other. An exit code cannot say whether the sandbox or its program failed.

use std::{io, time::Duration};

use tokio::io::AsyncReadExt;
use tokio_util::sync::CancellationToken;

use super::{Reader, Tree};
use crate::time_limit::within;

const STARTING: Duration = Duration::from_secs(60);
const LAST_WORDS: Duration = Duration::from_secs(1);
const MAX_COMPLAINT_BYTES: u64 = 2000;

/// Each token is cancelled when its moment has come.
#[derive(Clone, Default)]
pub(crate) struct Wrapper {
    /// The program inside runs. The wrapper does not exit before this, unless it has failed.
    pub started: CancellationToken,
    pub exited: CancellationToken,
    pub cleaned_up: CancellationToken,
}

impl Wrapper {
    /// Fails with what the wrapper wrote to `errors` if the program inside does not start.
    pub(super) async fn confirm_start(&self, tree: &mut Tree, errors: &mut Reader) -> io::Result<()> {
        let _ = within(STARTING, self.started.run_until_cancelled(tree.wait())).await;
        if self.started.is_cancelled() {
            return Ok(());
        }
        let (status, mut said) = (tree.kill().await?, Vec::new());
        let _ = within(LAST_WORDS, errors.take(MAX_COMPLAINT_BYTES).read_to_end(&mut said)).await;
        let said = String::from_utf8_lossy(&said);
        let cause = match said.trim().trim_start_matches("longarm: ") {
            "" => status.to_string(),
            words => words.to_owned(),
        };
        Err(io::Error::other(format!("the sandbox did not start: {cause}")))
    }

    pub(super) async fn wind_up(&self) {
        self.exited.cancel();
        self.cleaned_up.cancelled().await;
    }
}
