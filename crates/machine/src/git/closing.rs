//! What closing a worktree would take with it.

use bstr::ByteSlice;
use longarm_protocol::Result;

use super::{Repository, fields};

#[derive(Default)]
pub struct Leftovers {
    /// Why it holds work that is not committed, if it does.
    pub work: Option<String>,
    /// The commit that is checked out, if no branch is.
    pub detached_at: Option<String>,
    /// Ignored files and folders, relative to its top.
    pub ignored: Vec<String>,
    /// The git folders of these lie in the worktree's own.
    pub has_submodules: bool,
}

impl Repository {
    pub async fn leftovers(&self) -> Result<Leftovers> {
        let list =
            self.reading(["ls-files", "--others", "--ignored", "--exclude-standard", "--directory", "-z"]);
        // A review leaves credential stores out, but closing takes them too.
        let (survey, all, ignored) =
            tokio::try_join!(self.survey(&[]), self.status(&[], None), list.bytes())?;
        let mut changed =
            Vec::from_iter(all.entries.iter().chain(&survey.status.entries).map(|it| it.change.path.clone()));
        for (path, submodule) in &survey.submodules {
            changed.extend(
                submodule
                    .status(&[], None)
                    .await?
                    .entries
                    .iter()
                    .map(|it| format!("{path}/{}", it.change.path)),
            );
        }
        let detached_at = all.head.filter(|_| all.branch.is_none());
        let work = (self.check_finished().err().map(|error| error.message))
            .or(changed.first().map(|first| format!("It has uncommitted changes, such as {first}.")))
            .or(detached_at.as_ref().map(|_| "It is on no branch.".into()));
        let ignored = fields(&ignored).map(|name| name.to_str_lossy().into_owned()).collect();
        Ok(Leftovers { work, detached_at, ignored, has_submodules: self.layout.own.join("modules").exists() })
    }
}
