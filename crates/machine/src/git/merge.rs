//! Works out a merge or a rebase apart from the working tree, so that a conflict changes nothing.

use std::collections::HashSet;

use bstr::ByteSlice;
use longarm_protocol::{Result, refuse};

use super::{Draft, Repository, Step, config::means_on, fields};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Merge,
    /// With a merge commit even where none is needed.
    AlwaysMerge,
    Rebase,
    OnlyForward,
}

pub enum Integration {
    UpToDate,
    /// The branch can move to this commit: theirs, or ours rebased on it.
    Commit {
        id: String,
        is_rebased: bool,
    },
    /// A merge commit, for the hooks to see.
    Merge {
        tree: String,
        draft: Draft,
    },
    /// The files, relative to the workspace.
    Conflict(Vec<String>),
}

impl Repository {
    /// What the owner's `git pull` would do on `branch`.
    pub fn pull_style(&self, branch: &str) -> Style {
        let rebases = self.config.get(&format!("branch.{branch}.rebase")).or(self.config.get("pull.rebase"));
        match self.config.get("pull.ff") {
            _ if rebases.is_some_and(means_on) => Style::Rebase,
            Some("only") => Style::OnlyForward,
            _ => Style::Merge,
        }
    }

    /// What their `git merge` would do.
    pub fn merge_style(&self) -> Style {
        match self.config.get("merge.ff") {
            Some("only") => Style::OnlyForward,
            Some(value) if !means_on(value) => Style::AlwaysMerge,
            _ => Style::Merge,
        }
    }

    pub async fn is_ancestor(&self, commit: &str, of: &str) -> Result<bool> {
        // A commit that is missing here is no ancestor either.
        Ok(self.reading(["merge-base", "--is-ancestor", commit, of]).output().await?.code == 0)
    }

    /// Where two commits' histories part.
    pub async fn fork_of(&self, ours: &str, theirs: &str) -> Result<Option<String>> {
        self.reading(["merge-base", ours, theirs]).answer().await
    }

    /// The commits that `theirs` has and `ours` lacks, a line each.
    pub async fn commits_between(&self, ours: &str, theirs: &str) -> Result<Vec<String>> {
        let log = self
            .reading([
                "log",
                "--no-show-signature",
                "--format=%h %an: %s",
                &format!("{ours}..{theirs}"),
                "--",
            ])
            .text()
            .await?;
        Ok(log.lines().map(|line| line.escape_debug().to_string()).collect())
    }

    pub async fn integrate(
        &self,
        ours: &str,
        theirs: &str,
        style: Style,
        message: &str,
    ) -> Result<Integration> {
        let Some(fork) = self.fork_of(ours, theirs).await? else {
            refuse!(
                Conflict,
                "The two branches have no commit in common here, so nothing was changed. In a shallow clone, the user can run `git fetch --unshallow`."
            );
        };
        match style {
            _ if fork == theirs => return Ok(Integration::UpToDate),
            Style::AlwaysMerge => {}
            _ if fork == ours => return Ok(Integration::Commit { id: theirs.into(), is_rebased: false }),
            Style::OnlyForward => refuse!(
                Conflict,
                "The branches have diverged, and the user's git is set to only fast-forward, so nothing was changed. Rebase with shell_run."
            ),
            Style::Rebase => {
                if let Some(rebased) = self.rebase(ours, theirs).await? {
                    return Ok(rebased);
                }
            }
            Style::Merge => {}
        }
        Ok(match self.merge_trees(ours, theirs).await? {
            Ok(tree) => Integration::Merge {
                draft: self.draft(message, "merge", tree.clone(), vec![ours.into(), theirs.into()])?,
                tree,
            },
            Err(files) => Integration::Conflict(files),
        })
    }

    /// The files that differ between two commits or trees, and those among them that have uncommitted changes.
    pub async fn in_the_way(&self, from: &str, to: &str) -> Result<(Vec<String>, Vec<String>)> {
        let (changed, status, prefix) =
            (self.differences(from, to).await?, self.status(&[], None).await?, self.prefix());
        let names = HashSet::<_>::from_iter(changed.iter().map(|it| &it.name));
        let in_the_way = status
            .entries
            .into_iter()
            .filter(|it| names.contains(&it.name))
            .map(|it| it.change.path)
            .collect();
        Ok((changed.iter().map(|it| self.shown(&prefix, &it.name)).collect(), in_the_way))
    }

    /// Takes the files and the index from one commit or tree to another, and leaves uncommitted work as it is.
    pub async fn switch_files(&self, from: &str, to: &str) -> Result<Step> {
        self.refresh_index().await.map(|()| self.checkout(&["-m", from, to]))
    }

    /// The tree, or the files in conflict.
    async fn merge_trees(&self, ours: &str, theirs: &str) -> Result<Result<String, Vec<String>>> {
        let output = self
            .writing(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs])
            .output()
            .await?;
        let (has_conflicts, prefix) = (output.code == 1 && !output.stdout.is_empty(), self.prefix());
        let listing = if has_conflicts { output.stdout } else { output.of_success("git merge-tree")? };
        let mut fields = fields(&listing);
        let tree = fields.next().unwrap_or_default().to_str_lossy().into_owned();
        Ok(if has_conflicts { Err(fields.map(|name| self.shown(&prefix, name)).collect()) } else { Ok(tree) })
    }

    /// `None` where there is a merge among our commits, which a rebase would flatten.
    async fn rebase(&self, ours: &str, theirs: &str) -> Result<Option<Integration>> {
        let format = "--format=%H%x01%P%x01%an%x01%ae%x01%aI%x01%B";
        let log = self.reading([
            "log",
            "-z",
            "--no-show-signature",
            "--reverse",
            "--right-only",
            "--cherry-pick",
            format,
        ]);
        let log = log.args([&format!("{theirs}...{ours}"), "--"]).bytes().await?;
        let mut onto = theirs.to_owned();
        for commit in fields(&log).map(|commit| commit.to_str_lossy()) {
            let [id, parent, name, email, date, message] = *Vec::from_iter(commit.splitn(6, '\u{1}')) else {
                return Ok(None);
            };
            if parent.is_empty() || parent.contains(' ') {
                return Ok(None);
            }
            // With the same parent, their merge is the one commit's change on top of `onto`.
            let before = self.tree_of(Some(&onto)).await?;
            let sibling = self
                .writing(["commit-tree", "--no-gpg-sign", "-m", "base", "-p", parent, &before])
                .text()
                .await?;
            let tree = match self.merge_trees(&sibling, id).await? {
                Ok(tree) if tree == before => continue,
                Ok(tree) => tree,
                Err(files) => return Ok(Some(Integration::Conflict(files))),
            };
            let author = [("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email), ("GIT_AUTHOR_DATE", date)];
            let as_before = |call| {
                author
                    .into_iter()
                    .fold(call, |call: super::call::Call, (key, value)| call.env(key, value))
                    .input(message)
            };
            onto = self.commit_tree(&tree, &[onto], as_before).await?;
        }
        Ok(Some(Integration::Commit { id: onto, is_rebased: true }))
    }
}
