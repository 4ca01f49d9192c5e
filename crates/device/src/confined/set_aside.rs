//! Asks a person about the files that the sandbox's guard took from their places, and reports those that stay away.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use longarm_machine::sandbox::{Session, SetAside};
use longarm_protocol::{Note, Question, budget};
use tokio_util::sync::CancellationToken;

use crate::job::{Job, MAX_DETAIL_BYTES};

const LOOK_EVERY: Duration = Duration::from_millis(500);

/// Files often come in a run, and one question should cover it.
const QUIET: Duration = Duration::from_secs(2);

const LIST_WEIGHT: usize = 1_200;

/// Gives the paths of those that did not go back.
pub async fn offer_until(job: &Job, session: &Session, over: &CancellationToken) -> BTreeSet<PathBuf> {
    let mut left = BTreeSet::new();
    loop {
        let is_over = over.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_none();
        let files = session.take_set_aside(if is_over { Duration::ZERO } else { QUIET });
        if !files.is_empty() {
            left.extend(files.iter().map(|file| file.path().to_owned()));
            for path in Box::pin(offer(job, session, files)).await {
                left.remove(&path);
            }
        }
        if is_over {
            return left;
        }
    }
}

/// Gives the paths of those that went back.
async fn offer(job: &Job, session: &Session, files: Vec<SetAside>) -> Vec<PathBuf> {
    let mut room = MAX_DETAIL_BYTES - 1_000;
    let fitting = |file: SetAside| {
        let text = file.text();
        room = room.checked_sub(text.len() + file.path().as_os_str().len() + 10)?;
        Some(((file.path().to_owned(), text), file))
    };
    let (shown, files): (Vec<_>, Vec<_>) = files.into_iter().filter_map(fitting).unzip();
    if files.is_empty()
        || job.check_stop().is_err()
        || job.approve(Question::PutBack { files: shown }).await.is_err()
    {
        return Vec::new();
    }
    let mut back = Vec::new();
    for file in files {
        let path = file.path().to_owned();
        match session.put_back(file).await {
            Ok(()) => back.push(path),
            Err(error) => job.note(Note::new(format!("Cannot put {} back: {error}", path.display()))),
        }
    }
    back
}

pub fn report(job: &Job, session: &Session, left: &BTreeSet<PathBuf>, kept_inside: &[PathBuf]) {
    if left.is_empty() && kept_inside.is_empty() {
        return;
    }
    let name =
        |path: &Path| path.strip_prefix(&session.terms().workspace).unwrap_or(path).display().to_string();
    job.edit_progress(|progress| {
        let all = left.iter().chain(kept_inside).map(|path| name(path)).chain(progress.set_aside.drain(..));
        progress.set_aside = budget::fitted(BTreeSet::from_iter(all), LIST_WEIGHT);
    });
    if !left.is_empty() {
        job.advise(
            "What set_aside lists could run programs outside the sandbox and was not approved, so it is not in its \
             place. Tell the user, who can put it back with `longarm device set-aside`; do not write it again."
                .into(),
        );
    }
    if let Some(first) = kept_inside.first() {
        job.advise(format!(
            "Git's hooks and settings, such as {}, changed for the sandbox alone. If the user's own git needs that \
             change, make it by shell_run with unsandboxed: true.",
            name(first)
        ));
    }
}
