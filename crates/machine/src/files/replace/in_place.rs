//! Copies a draft into the file itself. A crash can leave a mix of both, and the draft beside it to mend that.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
};

use cap_std::fs::{Metadata, OpenOptions};

use super::{draft::Draft, late_writes::between, original::Original};
use crate::folder::Place;

pub(super) struct Writable {
    file: File,
    appender: File,
}

impl Writable {
    pub fn open(place: &Place) -> io::Result<Self> {
        place.sync_parent()?;
        Ok(Self {
            file: place.open_file(OpenOptions::new().read(true).write(true))?,
            appender: place.open_file(OpenOptions::new().append(true))?,
        })
    }

    pub fn is(&self, old: &Original) -> bool {
        [&self.file, &self.appender]
            .into_iter()
            .all(|file| Metadata::from_file(file).is_ok_and(|it| old.is(&it)))
    }

    /// Replaces the first `old_size` bytes, and keeps what others have appended to them.
    pub fn overwrite(mut self, old_size: u64, draft: &Draft) -> io::Result<()> {
        let mut appended = Vec::new();
        if let Some(growth @ 1..) = draft.size.checked_sub(old_size) {
            // Room that is taken by appending is nobody else's, and a full disk shows before any byte is lost.
            if let Err(error) = self.appender.write_all(&vec![b' '; growth as usize]) {
                return self.file.set_len(old_size).and(Err(error));
            }
            let end = self.appender.stream_position()?;
            appended = between(&self.file, old_size, end.saturating_sub(growth))?;
        }
        let mut content = &draft.file;
        content.rewind()?;
        self.file.rewind()?;
        io::copy(&mut content.chain(appended.as_slice()), &mut self.file)?;
        if draft.size < old_size {
            self.cut_out(draft.size, old_size)?;
        }
        self.file.sync_all()
    }

    fn cut_out(&mut self, start: u64, end: u64) -> io::Result<()> {
        let appended = between(&self.file, end, u64::MAX)?;
        self.file.set_len(start)?;
        self.appender.write_all(&appended)
    }
}
