//! `file_read` and `file_search`, and the start of a download.

use longarm_documents::Picture;
use longarm_machine::{
    files::{self, Range, Reading, Readings},
    search,
};
use longarm_protocol::{
    Result, refuse,
    tools::{FileContent, FileDownload, FileFacts, FileOfSeveral, FileRead, FileSearch, Found, Page},
};

use super::{AnswerQuery, Query};
use crate::blocking::blocking;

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
        Reading::Other(other) => FileContent::Other(other),
        Reading::Pdf { text, scans } => {
            scans.into_iter().try_for_each(|scan| query.artifacts.add(scan.mime_type, scan.bytes))?;
            FileContent::Pdf(text)
        }
        Reading::Image { picture: Picture { mime_type, bytes, scaled_from }, size, version } => {
            query.artifacts.add(mime_type, bytes)?;
            FileContent::Image {
                mime_type: mime_type.into(),
                size: Some(size),
                version: Some(version),
                scaled_from,
            }
        }
    })
}

impl AnswerQuery for FileDownload {
    async fn answer(self, query: &mut Query<'_>) -> Result<FileFacts> {
        let workspace = query.workspace()?.clone();
        blocking(move || files::facts(&workspace.open()?, &self.path)).await
    }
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
