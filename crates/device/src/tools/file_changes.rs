//! `file_write` and `file_edit`.

use std::{
    fs::File,
    io::{Read, Seek},
    path::PathBuf,
    sync::Arc,
};

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use longarm_machine::{
    files::{self, Edit, Outcome, Permit, Target},
    folder::{Folder, with_home},
};
use longarm_protocol::{
    Access, Code, Question, Result, refuse,
    tools::{FileChange, FileEdit, FileWrite, Tool},
};

use super::{RunTask, Task};
use crate::{blocking::blocking, job::MAX_DETAIL_BYTES, lines::Precedence, uploads};

impl RunTask for FileWrite {
    fn precedence(&self) -> Precedence {
        Precedence::File(with_home(self.path.as_ref()).into_owned())
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let Self { path, content, content_base64, file, if_version, .. } = self;
        let content = match (content, content_base64, file) {
            (_, _, Some(file)) => Content::File(Box::pin(uploads::fetch(task.job, &file)).await?),
            (_, Some(encoded), _) => Content::Bytes(decode(&encoded)?),
            (Some(text), ..) => Content::Text(text),
            _ => refuse!(InvalidArgument, "content is required."),
        };
        change(
            task,
            (path, content, if_version),
            |(path, content, version), folder, permit| match content {
                Content::Text(text) => files::write(folder, path, text, version.as_deref(), permit),
                other => files::write_from(folder, path, &mut other.reader(), version.as_deref(), permit),
            },
            |(_, content, _)| {
                let mut shown = Vec::new();
                // One byte too many has the approval refused, rather than given for a part.
                let _ = content.reader().take(MAX_DETAIL_BYTES as u64 + 1).read_to_end(&mut shown);
                format!("Its whole content becomes:\n\n{}", String::from_utf8_lossy(&shown))
            },
        )
        .await
    }
}

enum Content {
    Text(String),
    Bytes(Vec<u8>),
    File(File),
}

impl Content {
    fn reader(&self) -> Box<dyn Read + '_> {
        match self {
            Self::Text(text) => Box::new(text.as_bytes()),
            Self::Bytes(bytes) => Box::new(&bytes[..]),
            Self::File(file) => {
                (&*file).rewind().expect("a plain file can seek");
                Box::new(file)
            }
        }
    }
}

/// As `base64` prints it, in lines, and with or without its padding.
fn decode(encoded: &str) -> Result<Vec<u8>> {
    let letters = Vec::from_iter(encoded.bytes().filter(|byte| !byte.is_ascii_whitespace()));
    STANDARD_PAD_INDIFFERENT.decode(letters).map_err(|error| {
        Code::InvalidArgument
            .because(format!("content_base64 is not base64, so nothing was written. {error}"))
    })
}

impl RunTask for FileEdit {
    fn precedence(&self) -> Precedence {
        Precedence::File(with_home(self.path.as_ref()).into_owned())
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        change(
            task,
            self,
            |FileEdit { path, old_text, new_text, replace_all, .. }, folder, permit| {
                files::edit(folder, path, Edit { old_text, new_text, replace_all: *replace_all }, permit)
            },
            |edit| {
                let scope = if edit.replace_all { "Wherever it occurs:\n\n" } else { "" };
                [scope, &edit.as_diff()].concat()
            },
        )
        .await
    }
}

/// Tries a change, and again with a person's approval if it turns out to need that.
async fn change<T: Send + Sync + 'static>(
    task: Task<'_, impl Tool<Output = FileChange>>,
    arguments: T,
    apply: fn(&T, &Folder, Permit) -> Result<Outcome>,
    describe: fn(&T) -> String,
) -> Result<()> {
    let (arguments, mut workspace, mut approved) =
        (Arc::new(arguments), task.workspace()?.clone(), Vec::<PathBuf>::new());
    loop {
        let (shared, covered) = (arguments.clone(), approved.clone());
        let attempt = blocking(move || {
            let permit = |target: &Target| {
                let is_full = workspace.access_at(target.path(), Access::Ask)? == Access::Full;
                Ok(is_full || covered.iter().any(|path| path == target.path()) || !target.is_protected())
            };
            apply(&shared, &workspace.open()?, &permit)
        });
        let path = match attempt.await? {
            Outcome::Written(written) => {
                task.output.set(FileChange { written: Some(written) });
                return Ok(());
            }
            Outcome::Withheld(path) => path,
        };
        task.job
            .approve(Question::ChangeProtectedFile { path: path.clone(), change: describe(&arguments) })
            .await?;
        // The rules may have changed while the person decided.
        workspace = task.job.workspace_at(&task.workspace()?.path, Access::Ask)?;
        approved.push(path);
    }
}
