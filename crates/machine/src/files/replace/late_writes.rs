//! Saves what a program wrote to a file that it had found by name just before the file was replaced.

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
};

use cap_std::fs::OpenOptions;
use longarm_protocol::{Result, refuse};

use super::writers::Writers;
use crate::folder::Place;

/// If so many of its last bytes stay where they are, a file that has grown was appended to.
const ENDING: u64 = 4096;

pub(super) struct LateWrites<'a> {
    old: &'a File,
    size: u64,
    ending: Vec<u8>,
}

impl<'a> LateWrites<'a> {
    /// Those that come after this moment.
    pub fn after(old: &'a File) -> io::Result<Self> {
        let size = old.metadata()?.len();
        Ok(Self { old, size, ending: ending(old, size)? })
    }

    /// Repeats them on the file that is now at `place`.
    pub fn carry_over(&mut self, place: &Place) -> Result<()> {
        if self.repeat(place).map_err(|error| place.explain(&error))? {
            return Ok(());
        }
        refuse!(
            Conflict,
            "Another program rewrote {} at the same moment, and its content was kept. Read it again.",
            place.given.display()
        )
    }

    /// False if they took the place of the new content.
    fn repeat(&mut self, place: &Place) -> io::Result<bool> {
        drop(Writers::keep_out(self.old));
        let now = Self::after(self.old)?;
        let before = std::mem::replace(self, now);
        let is_ending_kept = ending(self.old, before.size)? == before.ending;
        if is_ending_kept && self.size == before.size {
            return Ok(true);
        }
        let is_appended = is_ending_kept && self.size > before.size;
        let mut options = OpenOptions::new();
        let mut new = place.open_file(options.write(true).append(is_appended).truncate(!is_appended))?;
        // One write, so that no other program's line lands inside it.
        new.write_all(&between(self.old, if is_appended { before.size } else { 0 }, self.size)?)?;
        new.sync_data().map(|()| is_appended)
    }
}

fn ending(file: &File, size: u64) -> io::Result<Vec<u8>> {
    between(file, size.saturating_sub(ENDING), size)
}

/// The bytes of a file from `start` to `end`, as far as it has them.
pub(super) fn between(mut file: &File, start: u64, end: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(start))?;
    file.take(end.saturating_sub(start)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// No caller can stop a change between its rename and these steps.
#[cfg(test)]
mod tests {
    use std::fs;

    use longarm_protocol::Code;

    use super::*;
    use crate::folder::Folder;

    #[test]
    fn a_late_append_is_added_once_and_a_late_rewrite_wins() {
        let root = tempfile::tempdir().unwrap();
        let [old_path, new_path] = ["old", "new"].map(|name| root.path().join(name));
        fs::write(&old_path, "old\n").unwrap();
        fs::write(&new_path, "newer\n").unwrap();
        let (folder, old) = (Folder::open(root.path(), "", &[]).unwrap(), File::open(&old_path).unwrap());
        let (place, mut late) = (folder.locate("new".as_ref()).unwrap(), LateWrites::after(&old).unwrap());
        for (written, outcome, kept) in [
            ("old\nlate\n", Ok(()), "newer\nlate\n"),
            ("old\nlate\n", Ok(()), "newer\nlate\n"),
            ("all rewritten\n", Err(Code::Conflict), "all rewritten\n"),
        ] {
            fs::write(&old_path, written).unwrap();
            assert_eq!(late.carry_over(&place).map_err(|error| error.code), outcome);
            assert_eq!(fs::read_to_string(&new_path).unwrap(), kept);
        }
    }
}
