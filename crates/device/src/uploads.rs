//! Fetches a file that the gateway keeps for a task.

use std::{fs::File, io, sync::Arc, time::Duration};

use longarm_protocol::{Code, Error, Result, UploadId, refuse, tools::FileParameter};
use tokio::{io::AsyncWriteExt, time::timeout};

use crate::{job::Job, session::Session};

const ANSWER_PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_secs(1);

/// Into a file that has no name. A lost link only delays it.
pub async fn fetch(job: &Job, file: &FileParameter) -> Result<File> {
    let Some(id) = file.upload_id else {
        refuse!(Unavailable, "The gateway did not fetch the file. The user must upgrade it.")
    };
    let mut spool =
        Spool { file: tempfile::tempfile_in(job.device.home.path()).map_err(unstored)?.into(), size: 0 };
    let whole = async {
        loop {
            let session = job.device.session.borrow().clone();
            if let Some(session) = session
                && let Some(outcome) =
                    session.closed.run_until_cancelled(spool.go_on(&session, id)).await.flatten()
            {
                return outcome;
            }
            tokio::time::sleep(PAUSE).await;
        }
    };
    job.show_phase(format!("Fetching {}", longarm_protocol::budget::brief(file.name(), 400)));
    job.unless_stopped(whole).await?;
    job.show_phase(None);
    spool.file.flush().await.map_err(unstored)?;
    Ok(spool.file.into_std().await)
}

struct Spool {
    file: tokio::fs::File,
    size: u64,
}

impl Spool {
    /// `None` if it is worth trying again.
    async fn go_on(&mut self, session: &Arc<Session>, id: UploadId) -> Option<Result<()>> {
        let stream = timeout(ANSWER_PATIENCE, session.want_upload(id, self.size)).await.ok()?.ok()?;
        loop {
            let mut bytes = match stream.read_promptly().await {
                Ok(Some(bytes)) => bytes,
                Ok(None) => return Some(Ok(())),
                Err(error) => {
                    return matches!(error.code, Code::NotFound | Code::Internal).then_some(Err(error));
                }
            };
            // Counted write by write, since the link's end can drop this at any of them.
            while !bytes.is_empty() {
                match self.file.write_buf(&mut bytes).await {
                    Ok(written) => self.size += written as u64,
                    Err(error) => return Some(Err(unstored(error))),
                }
            }
        }
    }
}

fn unstored(error: io::Error) -> Error {
    Code::Unavailable
        .because(format!("The computer could not store the file, so nothing was changed: {error}."))
}
