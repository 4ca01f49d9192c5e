//! Puts a commit on its branch. No file of the working tree changes.

use std::collections::HashMap;

use longarm_protocol::{Result, refuse};

use super::{Commit, Repository, branch_ref, survey::put_entries};

impl Repository {
    /// Unless the branch has moved meanwhile. With `keeps_staged`, a staged version that the commit does not hold stays
    /// in the index, and its path is returned.
    pub async fn land(&self, commit: &Commit, keeps_staged: bool) -> Result<Vec<String>> {
        let (current, head) = tokio::try_join!(self.branch(), self.resolve("HEAD"))?;
        if head != commit.parent || !commit.starts_branch && current.as_ref() != Some(&commit.branch) {
            refuse!(
                Conflict,
                "Something else committed or switched branches here meanwhile. Review, and try again."
            );
        }
        // The index goes first: should the rest fail, the changes are merely staged.
        let still_staged =
            if commit.is_new() { self.follow_in_index(commit, keeps_staged).await? } else { Vec::new() };
        let expected = commit.parent.as_deref().filter(|_| !commit.starts_branch);
        if expected != Some(&commit.id) {
            self.move_branch(&commit.branch, expected, &commit.id, "commit").await?;
        }
        if commit.starts_branch {
            self.point_head_at(&commit.branch).await?;
        }
        Ok(still_staged)
    }

    pub async fn point_head_at(&self, branch: &str) -> Result<()> {
        self.writing(["symbolic-ref", "-m", "checkout (longarm)", "HEAD", &branch_ref(branch)])
            .bytes()
            .await
            .map(drop)
    }

    /// Unless it is no longer at `from`.
    pub async fn move_branch(&self, branch: &str, from: Option<&str>, to: &str, why: &str) -> Result<()> {
        let (branch, why) = (branch_ref(branch), format!("{why} (longarm)"));
        self.writing(["update-ref", "-m", &why, &branch, to, from.unwrap_or("")]).bytes().await.map(drop)
    }

    async fn follow_in_index(&self, commit: &Commit, keeps_staged: bool) -> Result<Vec<String>> {
        let parent = commit.parent.as_deref().unwrap_or(self.empty_tree());
        let (changed, staged) =
            tokio::try_join!(self.differences(parent, &commit.id), self.staged(parent, None))?;
        let staged = HashMap::<_, _>::from_iter(staged.iter().map(|it| (&it.name, &it.sides[1])));
        let changed = changed.iter().filter(|it| staged.get(&it.name) != Some(&&it.sides[1]));
        // A staged deletion holds no content, and neither does the intent to add a file.
        let holds_content = |side: &&String| {
            !side.starts_with("000000") && !side.contains(" e69de29bb2d1") && !side.contains(" 473a0f4c3be8")
        };
        let (kept, followed): (Vec<_>, Vec<_>) =
            changed.partition(|it| keeps_staged && staged.get(&it.name).is_some_and(holds_content));
        put_entries(self.writing(["update-index"]), followed.iter().map(|it| it.record(1))).await?;
        self.refresh_index().await?;
        let prefix = self.prefix();
        Ok(kept.iter().map(|it| self.shown(&prefix, &it.name)).collect())
    }

    /// Notes the times of the files that are as staged, so that git need not read them again.
    pub(super) async fn refresh_index(&self) -> Result<()> {
        // It fails for each file that differs.
        self.writing(["update-index", "-q", "--ignore-submodules", "--refresh"]).output().await.map(drop)
    }
}
