//! Gives a file new bytes, and changes nothing else about it.
//!
//! The bytes go into a draft that takes on the file's attributes and then its names, so a reader, or a power
//! cut, finds the old bytes or the new. Where no draft can pass for the file, they are copied into the file itself.

mod attributes;
mod draft;
mod hard_links;
mod in_place;
mod late_writes;
mod original;
mod turn;
mod writers;

use std::{
    fs::{File, Metadata},
    io::{self, Read},
    iter,
    path::Path,
};

use longarm_protocol::{Code, Error, Result, refuse};
use parking_lot::Mutex;

use super::{Outcome, Permit, Target, Written};
use crate::folder::{Folder, Place, explain};
use draft::Draft;
pub use draft::{draft_name, is_draft_name};
use late_writes::LateWrites;
use original::Original;
pub(super) use turn::Turn;
use writers::Writers;

/// How often a change starts again because another program got in first.
pub(super) const ATTEMPTS: usize = 10;

/// Held from the last look at a file until all its names are replaced. A turn covers only one name.
static COMMIT: Mutex<()> = Mutex::new(());

/// Refuses if the file, or its absence, is not what the new content was made for.
type Check<'a> = &'a dyn Fn(Option<&File>) -> Result<()>;

/// What the new content was made from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Basis {
    /// So whatever other programs write to the file must be kept.
    OldContent,
    Nothing,
}

/// Creates or replaces the file at exactly `path`, and makes the folders that lead to it. A link on the way is
/// refused. `check` gets the old file's metadata, or `None` if there is none: first before anything is done, and
/// again just before the change. Its error is returned, and leaves the file as it was.
pub fn replace(
    folder: &Folder,
    path: &Path,
    content: &mut dyn Read,
    permit: Permit,
    check: &dyn Fn(Option<&Metadata>) -> Result<()>,
) -> Result<Outcome> {
    let mut place = folder.locate(path)?;
    if !place.links.is_empty() {
        refuse!(Conflict, "{} is a link, or lies behind one. Remove the link first.", path.display());
    }
    let check = |old: Option<&File>| {
        check(old.map(File::metadata).transpose().map_err(|error| explain(path, &error))?.as_ref())
    };
    let _turn = Turn::take(&place);
    replace_at(&mut place, content, Basis::OldContent, permit, &check)
}

/// The caller holds the place's [`Turn`].
pub(super) fn replace_at(
    place: &mut Place,
    content: &mut dyn Read,
    basis: Basis,
    permit: Permit,
    check: Check,
) -> Result<Outcome> {
    let is_permitted = permit(&Target(place))?;
    let mut old = Original::open(place).map_err(|error| place.explain(&error))?;
    // This comes first, so that nobody approves a change that cannot be made.
    check(old.as_ref().map(|old| &old.file))?;
    if !is_permitted {
        return Ok(Outcome::Withheld(place.real.clone()));
    }
    place.create_parents().map_err(|error| place.explain(&error))?;
    let place = &*place;
    let failed = |error| place.explain(&error);
    let mut draft = Draft::new(place, content, old.is_some()).map_err(failed)?;
    let change = Change { place, basis, check };

    for _ in 0..ATTEMPTS {
        let is_done = match &old {
            None => change.create(&mut draft)?,
            Some(old) => {
                let paths = hard_links::other_names(place, old);
                let others: Vec<_> = paths.iter().filter_map(|path| place.folder.locate(path).ok()).collect();
                for other in &others {
                    if !permit(&Target(other))? {
                        return Ok(Outcome::Withheld(other.real.clone()));
                    }
                }
                change.supersede(old, &others, &mut draft)?
            }
        };
        if is_done {
            let (bytes, created) = (draft.size as usize, old.is_none());
            return Ok(Outcome::Written(Written { bytes, created, line: None, replaced: None }));
        }
        old = Original::open(place).map_err(failed)?;
    }
    Err(keeps_changing(place))
}

pub(super) fn keeps_changing(place: &Place) -> Error {
    Code::Conflict.because(format!(
        "Another program keeps changing {}, so it was left as it is. Try again when that ends.",
        place.given.display()
    ))
}

/// Each of its steps gives false if another program got in first, and has then changed nothing.
struct Change<'a> {
    place: &'a Place<'a>,
    basis: Basis,
    check: Check<'a>,
}

impl Change<'_> {
    fn create(&self, draft: &mut Draft) -> Result<bool> {
        let failed = |error| self.place.explain(&error);
        draft.file.sync_all().map_err(failed)?;
        let commit = COMMIT.lock();
        (self.check)(None)?;
        if Original::open(self.place).map_err(failed)?.is_some() {
            return Ok(false);
        }
        draft.name.put_in_place().map_err(failed)?;
        drop(commit);
        self.place.sync_parent().map(|()| true).map_err(failed)
    }

    /// `others` are the file's other names in the folder.
    fn supersede(&self, old: &Original, others: &[Place], draft: &mut Draft) -> Result<bool> {
        let failed = |error| self.place.explain(&error);
        let links = attributes::copy(&old.file, &draft.file).and_then(|()| {
            others.iter().map(|other| draft.link_beside(other)).collect::<io::Result<Vec<_>>>()
        });
        draft.file.sync_all().map_err(failed)?;
        let writers = Writers::keep_out(&old.file);
        let has_name_outside = old.names() > 1 + others.len() as u64;
        let is_held_open = matches!(writers, Writers::Present);
        let path = self.place.given.display();

        // A program that keeps the file open would go on writing to the old one, where nobody reads it.
        let mut links = match links {
            Ok(links) if !is_held_open || has_name_outside => links,
            Err(error) if has_name_outside => refuse!(
                NotAllowed,
                "{path} has a hard link outside the workspace, and no copy can keep its owner and permissions \
                 ({error}). The user can replace it with a copy."
            ),
            _ => {
                drop(writers);
                return self.overwrite(old, draft, is_held_open);
            }
        };

        let commit = COMMIT.lock();
        let mut late = LateWrites::after(&old.file).map_err(failed)?;
        (self.check)(Some(&old.file))?;
        let places = || iter::once(self.place).chain(others);
        if !places().all(|place| old.is_at(place)) || writers.is_one_waiting() {
            return Ok(false);
        }
        draft.name.put_in_place().map_err(failed)?;
        links.iter_mut().try_for_each(|link| link.put_in_place()).map_err(failed)?;
        drop((commit, writers));

        // The first pass keeps lines in their order. The sync gives a slow writer time for the second.
        let mut carry_over = || if is_held_open { Ok(()) } else { late.carry_over(self.place) };
        carry_over()?;
        places().try_for_each(Place::sync_parent).map_err(failed)?;
        carry_over().map(|()| true)
    }

    fn overwrite(&self, old: &Original, draft: &Draft, is_held_open: bool) -> Result<bool> {
        let failed = |error| self.place.explain(&error);
        let file = in_place::Writable::open(self.place).map_err(failed)?;
        let commit = COMMIT.lock();
        let old_size = old.file.metadata().map_err(failed)?.len();
        (self.check)(Some(&old.file))?;
        if !old.is_at(self.place) || !file.is(old) {
            return Ok(false);
        }
        drop(commit);
        // That program may write at an offset that it remembers, or between our look at the end and our cut.
        if is_held_open && self.basis == Basis::OldContent && old_size != draft.size {
            refuse!(
                Conflict,
                "Another program has {} open for writing, and could lose its output if the length changed. \
                 Stop that program, and try again.",
                self.place.given.display()
            );
        }
        file.overwrite(old_size, draft).map(|()| true).map_err(failed)
    }
}
