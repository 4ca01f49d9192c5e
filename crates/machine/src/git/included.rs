//! Copies the files that `.worktreeinclude` names, such as `.env`, into a new worktree.

use std::{io, path::Path};

use bstr::ByteSlice;
use cap_std::{ambient_authority, fs::Dir};
use longarm_protocol::Result;

use super::{Repository, fields};
use crate::folder::{explain, open_regular};

const LIST: &str = ".worktreeinclude";

impl Repository {
    /// Those that git does not track here, and that `destination` lacks. Gives their paths.
    pub async fn copy_included(&self, destination: &Path) -> Result<Vec<String>> {
        if !self.top().join(LIST).is_file() {
            return Ok(Vec::new());
        }
        let listing =
            self.reading(["ls-files", "--others", "--ignored", "-z", "--exclude-from", LIST]).bytes().await?;
        let is_wanted = |name: &&[u8]| {
            !name.ends_with(b"/") && !self.folder.refuses(&self.top().join(name.to_path_lossy()))
        };
        let names =
            Vec::from_iter(fields(&listing).filter(is_wanted).map(|name| name.to_path_lossy().into_owned()));
        let (source, destination) = (self.top().to_owned(), destination.to_owned());
        let copy_all = move || {
            let open = |top: &Path| {
                Dir::open_ambient_dir(top, ambient_authority()).map_err(|error| explain(top, &error))
            };
            let (from, to) = (open(&source)?, open(&destination)?);
            let missing = names.iter().filter(|name| to.symlink_metadata(name).is_err());
            let copied = |name: &std::path::PathBuf| {
                copy(&from, &to, name)
                    .map(|()| name.display().to_string())
                    .map_err(|error| explain(name, &error))
            };
            missing.map(copied).collect()
        };
        tokio::task::spawn_blocking(copy_all)
            .await
            .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
    }
}

/// A link stays one, so that nothing is read through it.
fn copy(from: &Dir, to: &Dir, name: &Path) -> io::Result<()> {
    to.create_dir_all(name.with_file_name(""))?;
    #[cfg(unix)]
    if let Ok(target) = from.read_link_contents(name) {
        return to.symlink_contents(target, name);
    }
    let ((mut file, found), mut copy) = (open_regular(from, name.as_ref())?, to.create(name)?.into_std());
    copy.set_permissions(found.permissions())?;
    io::copy(&mut file, &mut copy).map(drop)
}
