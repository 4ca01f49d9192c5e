//! Decides whether a file's content is copied now, later or not at all.

use std::{io::ErrorKind, path::Path};

use anyhow::Result;
use cap_std::fs::{Dir, Metadata};
use longarm_machine::{folder::open_regular, git::top_of};

use super::{Cause, Scan};
use crate::{
    entry::{Content, Entry, LARGEST_FILE, Reason, Stamp, State, mode_of},
    git_paths::is_history,
    places::is_gone,
    repository::packed_id,
};

impl Scan<'_> {
    /// `None` if it has gone meanwhile.
    pub(super) fn read_file(
        &mut self,
        dir: &Dir,
        path: &Path,
        metadata: &Metadata,
        known: Option<&Entry>,
        cause: Cause,
    ) -> Result<Option<Entry>> {
        let stamp = Stamp::of(metadata);
        if let Some(known) = known.filter(|known| known.stamp == stamp) {
            let holds = match known.content() {
                Some(Content::Chunks(_)) => known.is_settled && !matches!(cause, Cause::Event),
                Some(Content::NotKept(Reason::NoRoom)) => self.is_logging,
                Some(Content::Deferred { .. }) => !matches!(cause, Cause::Event),
                other => other.is_some(),
            };
            if holds {
                return Ok(Some(known.clone()));
            }
        }
        match self.content_without_reading(path, &stamp, known, cause)? {
            Some(content) => Ok(Some(file(content, metadata))),
            None => Ok(self.copy(dir, path, metadata)?.map(|copy| {
                // A file that has only lost its permissions still holds what it held.
                let is_untouched = |known: &&Entry| Stamp { changed: stamp.changed, ..known.stamp } == stamp;
                match (copy.content(), known.filter(is_untouched).and_then(Entry::content)) {
                    (Some(Content::NotKept(Reason::Unreadable)), Some(held)) => file(held.clone(), metadata),
                    _ => copy,
                }
            })),
        }
    }

    /// Copies a file that was deferred, unless it has changed or the room is needed for work that git does not have.
    pub fn copy_deferred(&mut self, path: &Path) -> Result<()> {
        let (Some(known), Ok((dir, name))) = (self.store.entry(path)?, self.location.open_parent(path))
        else {
            return Ok(());
        };
        let has_room = self.store.copied_bytes(None)? + known.stamp.size <= self.store.cap / 4;
        let Some(metadata) = dir.symlink_metadata(name).ok().filter(|_| has_room) else { return Ok(()) };
        let copy = self.copy(&dir, path, &metadata)?;
        let is_untouched = dir.symlink_metadata(name).is_ok_and(|now| Stamp::of(&now) == known.stamp);
        match copy.filter(|copy| is_untouched && copy.stamp == known.stamp && copy.chunks().is_some()) {
            Some(copy) => self.store.replace_entry(path, Some(&known), Some(&copy)),
            None => Ok(()),
        }
    }

    /// The entry of a file that has changed. If it was never copied, git is asked for its content.
    pub(super) fn with_content(&mut self, path: &Path, mut old: Entry) -> Result<Entry> {
        if let State::File { content, .. } = &mut old.state
            && let Content::Deferred { blob } = content
        {
            let (real, size) = (self.location.real(path), old.stamp.size);
            let bytes =
                blob.as_ref().and_then(|blob| self.repository(top_of(real.parent()?)?)?.file_of(blob, size));
            *content = match bytes {
                Some(bytes) => self.store.copy(&bytes[..], size)?,
                None => Content::NotKept(Reason::NotYetCopied),
            };
        }
        Ok(old)
    }

    /// What a branch's new file stands in for. Deleting that file would not undo it once git has packed again.
    pub(super) fn as_packed(&self, path: &Path, new: &Entry) -> Result<Option<Entry>> {
        let (State::File { mode, .. }, Some(mut line)) = (&new.state, packed_id(self.location, path)) else {
            return Ok(None);
        };
        line.push(b'\n');
        let content = self.store.copy(&line[..], line.len() as u64)?;
        Ok(Some(Entry { state: State::File { mode: *mode, content }, ..new.clone() }))
    }

    fn content_without_reading(
        &mut self,
        path: &Path,
        stamp: &Stamp,
        known: Option<&Entry>,
        cause: Cause,
    ) -> Result<Option<Content>> {
        if stamp.size > LARGEST_FILE {
            return Ok(Some(Content::NotKept(Reason::TooLarge)));
        }
        if let (Cause::Listing(surroundings), false) = (cause, self.is_logging) {
            let repository = surroundings.top.as_deref().and_then(|top| self.repository(top));
            let blob = repository.and_then(|repository| repository.blob_of(&self.location.real(path), stamp));
            if blob.is_some() || is_history(path) && known.is_none() {
                self.sightings.has_deferred = true;
                return Ok(Some(Content::Deferred { blob }));
            }
        }
        // The other half is for history.
        let has_room = self.store.copied_bytes(known)? + stamp.size <= self.store.cap / 2;
        Ok((!has_room).then_some(Content::NotKept(Reason::NoRoom)))
    }

    /// The stamp is from before the reading, so a change meanwhile is noticed later.
    fn copy(&self, dir: &Dir, path: &Path, metadata: &Metadata) -> Result<Option<Entry>> {
        let entry = |content| file(content, metadata);
        let is_settled = entry(Content::Chunks(Vec::new())).is_settled;
        let content = match open_regular(dir, path.file_name().unwrap_or_default()) {
            Ok((file, _)) => self.store.copy(file, metadata.len())?,
            Err(error) if is_gone(&error) => return Ok(None),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Content::NotKept(Reason::Unreadable),
            // It has become something else, which has an event of its own.
            Err(_)
                if dir
                    .symlink_metadata(path.file_name().unwrap_or_default())
                    .is_ok_and(|now| !now.is_file()) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        };
        Ok(Some(Entry { is_settled, ..entry(content) }))
    }
}

fn file(content: Content, metadata: &Metadata) -> Entry {
    Entry::new(State::File { mode: mode_of(metadata), content }, metadata)
}
