//! A file's next content, on disk beside it.

use std::{
    ffi::OsStr,
    fs::File,
    hash::{BuildHasher, RandomState},
    io::{self, Read},
};

use cap_std::fs::OpenOptions;

use crate::folder::Place;

pub fn draft_name() -> String {
    format!(".longarm-{:016x}.tmp", RandomState::new().hash_one(()))
}

pub fn is_draft_name(name: &OsStr) -> bool {
    name.to_str()
        .is_some_and(|name| name.len() == 29 && name.starts_with(".longarm-") && name.ends_with(".tmp"))
}

pub(super) struct Draft<'a> {
    pub file: File,
    pub size: u64,
    pub name: TemporaryName<'a>,
}

impl<'a> Draft<'a> {
    /// One that `is_private` can be read by nobody else until it is given other permissions.
    pub fn new(place: &'a Place<'a>, content: &mut dyn Read, is_private: bool) -> io::Result<Self> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true);
        if is_private {
            #[cfg(unix)]
            cap_std::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        let name = TemporaryName::beside(place);
        let mut file = place.entry()?.0.open_with(&name.name, &options)?.into_std();
        let size = io::copy(content, &mut file)?;
        Ok(Self { file, size, name })
    }

    /// Gives it a further name, with which it can take `place` too.
    pub fn link_beside<'b>(&self, place: &'b Place<'b>) -> io::Result<TemporaryName<'b>> {
        let link = TemporaryName::beside(place);
        self.name.place.entry()?.0.hard_link(&self.name.name, place.entry()?.0, &link.name)?;
        Ok(link)
    }
}

/// It is removed unless it is put in place.
pub(super) struct TemporaryName<'a> {
    place: &'a Place<'a>,
    name: String,
    is_in_place: bool,
}

impl<'a> TemporaryName<'a> {
    fn beside(place: &'a Place<'a>) -> Self {
        Self { place, name: draft_name(), is_in_place: false }
    }

    pub fn put_in_place(&mut self) -> io::Result<()> {
        let (dir, target) = self.place.entry()?;
        dir.rename(&self.name, dir, target)?;
        self.is_in_place = true;
        Ok(())
    }
}

impl Drop for TemporaryName<'_> {
    fn drop(&mut self) {
        if !self.is_in_place {
            let _ = self.place.entry().and_then(|(dir, _)| dir.remove_file(&self.name));
        }
    }
}
