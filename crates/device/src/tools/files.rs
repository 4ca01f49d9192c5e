//! `file_read`, `file_search`, `file_write` and `file_edit`.

use std::{path::PathBuf, sync::Arc};

use longarm_machine::{
    files::{self, Image, Outcome, Permit, Range, Reading, Target},
    folder::Folder,
    search,
};
use longarm_protocol::{
    Access, Question, Result,
    tools::{FileChange, FileContent, FileEdit, FileRead, FileSearch, FileWrite, Found, Page, Tool},
};

use super::{AnswerQuery, Query, RunTask, Task};
use crate::{blocking::blocking, lines::Precedence};

impl AnswerQuery for FileRead {
    async fn answer(self, query: &mut Query<'_>) -> Result<Page<FileContent>> {
        let workspace = query.workspace()?.clone();
        let range = Range::new(self.start_line, self.line_count, self.cursor.as_deref())?;
        Ok(match blocking(move || files::read(&workspace.open()?, &self.path, range)).await? {
            Reading::Text(lines) => Page { more: lines.cursor.is_some(), content: FileContent::Text(lines) },
            Reading::Folder(listing) => {
                Page { more: listing.cursor.is_some(), content: FileContent::Folder(listing) }
            }
            Reading::Image(Image { mime_type, bytes }) => {
                query.artifacts.add(mime_type, bytes)?;
                Page { more: false, content: FileContent::Image { mime_type: mime_type.into() } }
            }
        })
    }
}

impl AnswerQuery for FileSearch {
    async fn answer(self, query: &mut Query<'_>) -> Result<Page<Found>> {
        let workspace = query.workspace()?.clone();
        let found = blocking(move || {
            let Self { pattern, glob, cursor, .. } = &self;
            let query = search::Query {
                pattern: pattern.as_deref(),
                glob: glob.as_deref(),
                cursor: cursor.as_deref(),
            };
            search::search(&workspace.open()?, query)
        })
        .await?;
        Ok(Page { more: found.cursor.is_some(), content: found })
    }
}

impl RunTask for FileWrite {
    fn precedence(&self) -> Precedence {
        Precedence::File(self.path.clone().into())
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        change(
            task,
            self,
            |write, folder, permit| files::write(folder, &write.path, &write.content, permit),
            |write| format!("Its whole content becomes:\n\n{}", write.content),
        )
        .await
    }
}

impl RunTask for FileEdit {
    fn precedence(&self) -> Precedence {
        Precedence::File(self.path.clone().into())
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        change(
            task,
            self,
            |edit, folder, permit| files::edit(folder, &edit.path, &edit.old_text, &edit.new_text, permit),
            |edit| {
                let marked = |mark, text: &str| {
                    text.split('\n').map(|line| format!("{mark} {line}\n")).collect::<String>()
                };
                marked('-', &edit.old_text) + &marked('+', &edit.new_text)
            },
        )
        .await
    }
}

/// Tries a change, and again with a person's approval if it turns out to need that.
async fn change<T: Tool<Output = FileChange>>(
    task: Task<'_, T>,
    arguments: T,
    apply: fn(&T, &Folder, Permit) -> Result<Outcome>,
    describe: fn(&T) -> String,
) -> Result<()> {
    let (arguments, mut workspace, mut approved) =
        (Arc::new(arguments), task.workspace()?.clone(), None::<PathBuf>);
    loop {
        let shared = arguments.clone();
        let attempt = blocking(move || {
            let permit = |target: &Target| {
                let is_full = workspace.access_at(target.path(), Access::Ask)? == Access::Full;
                Ok(is_full || approved.as_deref() == Some(target.path()) || !target.is_protected())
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
        (workspace, approved) = (task.job.workspace_at(&task.workspace()?.path, Access::Ask)?, Some(path));
    }
}
