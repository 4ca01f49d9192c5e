//! One page of several paths, each whole before the next.

use longarm_protocol::{Code, Result, budget, refuse, tools::OtherFile};

use super::{Range, Reading, pdf::IMAGE_WEIGHT, read};
use crate::folder::Folder;

/// What the keys and numbers of one reading weigh, beside its path and its content.
const FIELDS_WEIGHT: usize = 900;
/// With less room than this, a file starts on the next page.
const LEAST_ROOM: usize = 2_000;
/// Only a path that names nothing is likely to weigh more.
const PATH_WEIGHT: usize = 2_000;

#[derive(Debug)]
pub struct Readings {
    /// A path that cannot be read does not spoil the others.
    pub files: Vec<(String, Result<Reading>)>,
    pub cursor: Option<String>,
}

/// Reads `range` of each path.
pub fn read_several(
    folder: &Folder,
    paths: &[String],
    range: Range,
    cursor: Option<&str>,
) -> Result<Readings> {
    let (first, mut resumed) = cursor.map_or(Ok((0, None)), |cursor| parse(cursor, paths.len(), range))?;
    let (mut files, mut left) = (Vec::new(), budget::PAGE);
    for (index, path) in paths.iter().enumerate().skip(first) {
        let shown = budget::brief(path, PATH_WEIGHT);
        // The path stands in its download_url too, where a byte can take three.
        let room = left.saturating_sub(budget::weight(&shown) + 6 * shown.len() + FIELDS_WEIGHT);
        if room < LEAST_ROOM {
            return Ok(Readings { files, cursor: Some(format!("{index}/")) });
        }
        let mut reading = read(folder, path, Range { room, ..resumed.take().unwrap_or(range) });
        let (weight, rest) = match &mut reading {
            Ok(Reading::Text(lines)) => (budget::weight(&lines.content), lines.cursor.clone()),
            Ok(Reading::Folder(listing)) => {
                (budget::weight_of_json(&listing.entries), listing.cursor.clone())
            }
            Ok(Reading::Pdf { text, scans }) => {
                (budget::weight(&text.content) + scans.len() * IMAGE_WEIGHT, text.cursor.clone())
            }
            Ok(Reading::Image { .. }) => (IMAGE_WEIGHT, None),
            Ok(Reading::Other(OtherFile { error: None, .. })) => (LEAST_ROOM, None),
            Ok(Reading::Other(OtherFile { error: Some(error), .. })) | Err(error) => {
                error.message = budget::brief(&error.message, LEAST_ROOM);
                (budget::weight(&error.message), None)
            }
        };
        let rest = rest.filter(|rest| range.rest_from(rest).is_some());
        // A file that would only be begun is easier to read from the start of the next page.
        if rest.is_some() && !files.is_empty() && room < budget::PAGE / 2 {
            return Ok(Readings { files, cursor: Some(format!("{index}/")) });
        }
        files.push((shown, reading));
        if let Some(rest) = rest {
            return Ok(Readings { files, cursor: Some(format!("{index}/{rest}")) });
        }
        left = room.saturating_sub(weight);
    }
    Ok(Readings { files, cursor: None })
}

/// The path to go on with, and what is left of it if it was begun.
fn parse(cursor: &str, paths: usize, range: Range) -> Result<(usize, Option<Range>)> {
    let Some((index, rest)) = cursor.split_once('/') else {
        refuse!(InvalidArgument, "That cursor is for one file. Pass it with path, and leave out paths.");
    };
    let index = index.parse().ok().filter(|&index| index < paths);
    let rest = if rest.is_empty() { Some(None) } else { range.rest_from(rest).map(Some) };
    index.zip(rest).ok_or_else(|| {
        Code::InvalidArgument.because("That cursor is not from this call. Repeat the call that gave it.")
    })
}
