//! `file_read`, `file_search`, `file_write` and `file_edit`.

use std::{path::PathBuf, sync::Arc};

use longarm_machine::{
    files::{self, Edit, Image, Outcome, Permit, Range, Reading, Readings, Target},
    folder::{Folder, with_home},
    search,
};
use longarm_protocol::{
    Access, Question, Result, refuse,
    tools::{
        FileChange, FileContent, FileEdit, FileOfSeveral, FileRead, FileSearch, FileWrite, Found, Page, Tool,
    },
};

use super::{AnswerQuery, Query, RunTask, Task};
use crate::{blocking::blocking, lines::Precedence};

impl AnswerQuery for FileRead {
    async fn answer(self, query: &mut Query<'_>) -> Result<Page<FileContent>> {
        let workspace = query.workspace()?.clone();
        let Self { path, paths, start_line, line_count, cursor, .. } = self;
        let content = match path {
            None if paths.is_empty() => {
                refuse!(InvalidArgument, "path is required. Pass it, or a list as paths.")
            }
            Some(path) if paths.is_empty() => {
                let range = Range::new(start_line, line_count, cursor.as_deref())?;
                content_of(blocking(move || files::read(&workspace.open()?, &path, range)).await?, query)?
            }
            path => {
                let first = path.filter(|path| !paths.contains(path));
                let (paths, range) = (
                    Vec::from_iter(first.into_iter().chain(paths)),
                    Range::new(start_line, line_count, None)?,
                );
                let read = move || files::read_several(&workspace.open()?, &paths, range, cursor.as_deref());
                let Readings { files, cursor } = blocking(read).await?;
                let files = files.into_iter().map(|(path, reading)| {
                    match reading.and_then(|reading| content_of(reading, query)) {
                        Ok(content) => FileOfSeveral { path, content: Some(content), error: None },
                        Err(error) => FileOfSeveral { path, content: None, error: Some(error) },
                    }
                });
                FileContent::Several { files: files.collect(), cursor }
            }
        };
        Ok(Page { more: content.has_more(), content })
    }
}

fn content_of(reading: Reading, query: &mut Query<'_>) -> Result<FileContent> {
    Ok(match reading {
        Reading::Text(lines) => FileContent::Text(lines),
        Reading::Folder(listing) => FileContent::Folder(listing),
        Reading::Image(Image { mime_type, bytes, version }) => {
            query.artifacts.add(mime_type, bytes)?;
            FileContent::Image { mime_type: mime_type.into(), version: Some(version) }
        }
    })
}

impl AnswerQuery for FileSearch {
    async fn answer(self, query: &mut Query<'_>) -> Result<Page<Found>> {
        let workspace = query.workspace()?.clone();
        let found = blocking(move || {
            let Self { pattern, glob, context, cursor, .. } = &self;
            let query = search::Query {
                pattern: pattern.as_deref(),
                glob: glob.as_deref(),
                context: context.unwrap_or(0) as usize,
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
        Precedence::File(with_home(self.path.as_ref()).into_owned())
    }

    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        change(
            task,
            self,
            |write, folder, permit| {
                files::write(folder, &write.path, &write.content, write.if_version.as_deref(), permit)
            },
            |write| format!("Its whole content becomes:\n\n{}", write.content),
        )
        .await
    }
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
                let marked = |mark, text: &str| {
                    text.split('\n').map(|line| format!("{mark} {line}\n")).collect::<String>()
                };
                let scope = if edit.replace_all { "Wherever it occurs:\n\n" } else { "" };
                [scope, &marked('-', &edit.old_text), &marked('+', &edit.new_text)].concat()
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
