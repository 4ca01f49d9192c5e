//! Creates or replaces a whole file.

use std::{fs::File, io::Read, path::is_separator};

use longarm_protocol::{Result, refuse};

use super::{
    Outcome, Permit,
    content::MEGABYTE,
    replace::{Basis, Turn, replace_at},
    version,
};
use crate::folder::Folder;

const LARGEST_CONTENT: u64 = 4 * MEGABYTE;

/// Also makes the folders that lead to the file. A link's target is what changes.
pub fn write(
    folder: &Folder,
    path: &str,
    content: &str,
    if_version: Option<&str>,
    permit: Permit,
) -> Result<Outcome> {
    check_size("content", content)?;
    write_from(folder, path, &mut content.as_bytes(), if_version, permit)
}

/// The same for bytes of any kind and number.
pub fn write_from(
    folder: &Folder,
    path: &str,
    content: &mut dyn Read,
    if_version: Option<&str>,
    permit: Permit,
) -> Result<Outcome> {
    if path.ends_with(is_separator) {
        refuse!(
            InvalidArgument,
            "{path} names a folder. Add the file's name; its folders are made as needed."
        );
    }
    let mut place = folder.find(path.as_ref())?;
    let check = |old: Option<&File>| match (if_version, old) {
        (None, _) => Ok(()),
        (Some(_), None) => {
            refuse!(Conflict, "{path} does not exist now. To create it, leave out if_version.")
        }
        (Some(expected), Some(old)) if version::of_file(path, old)? == expected => Ok(()),
        (Some(_), Some(_)) => refuse!(
            Conflict,
            "{path} has changed since that version, so nothing was written. Read it again, and keep its changes."
        ),
    };
    let basis = if if_version.is_some() { Basis::OldContent } else { Basis::Nothing };
    let _turn = Turn::take(&place);
    replace_at(&mut place, content, basis, permit, &check)
}

pub(super) fn check_size(argument: &str, text: &str) -> Result<()> {
    if text.len() as u64 > LARGEST_CONTENT {
        refuse!(TooLarge, "{argument} is over the limit of {} MB. Split it up.", LARGEST_CONTENT / MEGABYTE);
    }
    Ok(())
}
