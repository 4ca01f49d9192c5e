//! `file_read`, `file_search`, `file_write` and `file_edit`.

use std::{path::PathBuf, sync::Arc};

use longarm_machine::{
    files::{self, Outcome, Permit, Range, Reading, Target},
    folder::Folder,
    search,
};
use longarm_protocol::{
    Access, Fields, Result, fields, fields_of,
    frames::Reply,
    tools::{FileEdit, FileRead, FileSearch, FileWrite, IMAGES_FIELD},
};

use crate::{
    blocking::blocking,
    query::Query,
    tasks::{Ask, Job},
};

pub async fn read(query: Query, arguments: FileRead) -> Result<Reply> {
    let workspace = query.workspace(Access::Read)?;
    let range = Range::new(arguments.start_line, arguments.line_count, arguments.cursor.as_deref())?;
    Ok(page(match blocking(move || files::read(&workspace.open()?, &arguments.path, range)).await? {
        Reading::Text(lines) => fields_of(lines),
        Reading::Folder(listing) => fields_of(listing),
        Reading::Image(image) => {
            let mut fields = fields! { "mime_type": image.mime_type };
            let mut content = fields.clone();
            content.insert("data".into(), image.base64.into());
            fields.insert(IMAGES_FIELD.into(), vec![content].into());
            fields
        }
    }))
}

pub async fn search(query: Query, arguments: FileSearch) -> Result<Reply> {
    let workspace = query.workspace(Access::Read)?;
    let found = blocking(move || {
        let FileSearch { pattern, glob, cursor, .. } = &arguments;
        let query =
            search::Query { pattern: pattern.as_deref(), glob: glob.as_deref(), cursor: cursor.as_deref() };
        search::search(&workspace.open()?, query)
    });
    Ok(page(fields_of(found.await?)))
}

pub async fn write(job: Arc<Job>, arguments: FileWrite) -> Result<()> {
    change(
        &job,
        arguments,
        |write, folder, permit| files::write(folder, &write.path, &write.content, permit),
        |write| format!("Its whole content becomes:\n\n{}", write.content),
    )
    .await
}

pub async fn edit(job: Arc<Job>, arguments: FileEdit) -> Result<()> {
    change(
        &job,
        arguments,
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

/// Tries a change, and again with a person's approval if it turns out to need that.
async fn change<T: Send + Sync + 'static>(
    job: &Job,
    arguments: T,
    apply: fn(&T, &Folder, Permit) -> Result<Outcome>,
    describe: fn(&T) -> String,
) -> Result<()> {
    let (arguments, mut approved) = (Arc::new(arguments), None::<PathBuf>);
    loop {
        let (workspace, shared) = (job.workspace(Access::Ask)?, arguments.clone());
        let attempt = blocking(move || {
            let permit = |target: &Target| {
                let is_full = workspace.access_at(target.path(), Access::Ask)? == Access::Full;
                Ok(is_full || approved.as_deref() == Some(target.path()) || !target.is_protected())
            };
            apply(&shared, &workspace.open()?, &permit)
        });
        let path = match attempt.await? {
            Outcome::Written(written) => {
                job.set(fields_of(written));
                return Ok(());
            }
            Outcome::Withheld(path) => path,
        };
        let summary = format!("Change {}, which can make git or an agent run programs", path.display());
        let detail = format!("{}\n\n{}", path.display(), describe(&arguments));
        job.approve(Ask { summary, detail, always: None }).await?;
        approved = Some(path);
    }
}

/// A reply that says whether its `cursor` leads to more.
pub fn page(mut fields: Fields) -> Reply {
    fields.insert("more".into(), fields.contains_key("cursor").into());
    Reply { fields, facts: Vec::new() }
}
