//! Commits in two steps, so that a push can fail between them and leave nothing changed.

use longarm_protocol::{Result, refuse};

use super::{Change, ChangeKind, Repository, branch_ref, call::Call, config::means_on};

/// What git leaves in its folder while one of these is half done.
const UNFINISHED: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

/// A commit that no branch holds until it is [landed](Repository::land).
#[derive(Debug)]
pub struct Commit {
    /// With nothing to commit, the one that is checked out.
    pub id: String,
    pub branch: String,
    /// What it commits, and the nested repositories that it leaves out.
    pub changes: Vec<Change>,
    parent: Option<String>,
    starts_branch: bool,
    pathspecs: Vec<String>,
}

impl Commit {
    pub fn is_new(&self) -> bool {
        self.parent.as_ref() != Some(&self.id)
    }
}

impl Repository {
    /// Makes a commit of `paths`, or else of all that changed, for the current branch or for a new `branch`.
    pub async fn prepare_commit(
        &self,
        message: &str,
        branch: Option<&str>,
        paths: &[String],
    ) -> Result<Commit> {
        if message.trim().is_empty() || message.contains('\0') {
            refuse!(
                InvalidArgument,
                "The commit message is empty or holds a NUL. Say what changed, and why."
            );
        }
        self.check_finished()?;
        let pathspecs = self.pathspecs(paths)?;
        let status = self.status(&pathspecs).await?;
        if let Some(Change { path, .. }) =
            status.changes.iter().find(|it| it.change == ChangeKind::Conflicted)
        {
            refuse!(Conflict, "{path} has a merge conflict. Resolve it, and `git add` the file.");
        }
        for path in paths {
            if self.folder.path().join(path).symlink_metadata().is_err()
                && !self.status(&self.pathspecs(std::slice::from_ref(path))?).await?.has_work()
            {
                refuse!(
                    NotFound,
                    "{path} does not exist, so nothing was committed. git_review lists what changed."
                );
            }
        }
        let Some(branch) = branch.or(status.branch.as_deref()) else {
            refuse!(InvalidArgument, "No branch is checked out. Pass `branch` to start one for the commit.");
        };
        let starts_branch = status.branch.as_deref() != Some(branch);
        if starts_branch {
            self.check_branch_name(branch).await?;
            if self.resolve(&branch_ref(branch)).await?.is_some() {
                refuse!(
                    Conflict,
                    "The branch {branch} exists, and is not the one checked out here. Choose a new name, or work \
                     on it through workspace_open with `branch`."
                );
            }
        }

        let mut id = status.head.clone();
        if status.has_work() {
            let scratch = self.scratch()?;
            let index = scratch.path().join("index");
            let call =
                |args: &[&str]| self.writing(args).env("GIT_INDEX_FILE", &index).may_write(scratch.path());
            let tree = status.write_tree(call).await?;
            if status.head.is_none() || tree != self.reading(["rev-parse", "HEAD^{tree}"]).text().await? {
                id = Some(self.commit_tree(&tree, status.head.as_deref(), message).await?);
            }
        }
        let Some(id) = id else {
            refuse!(InvalidArgument, "The repository is empty, so there is nothing to publish. Add a file.");
        };
        let branch = branch.to_owned();
        Ok(Commit { id, branch, changes: status.changes, parent: status.head, starts_branch, pathspecs })
    }

    /// Puts a commit on its branch, unless that has moved meanwhile. No file of the working tree changes.
    pub async fn land(&self, commit: &Commit) -> Result<()> {
        let branch = branch_ref(&commit.branch);
        let (current, head) = tokio::try_join!(
            self.reading(["symbolic-ref", "--quiet", "HEAD"]).answer(),
            self.resolve("HEAD")
        )?;
        if head != commit.parent || !commit.starts_branch && current.as_ref() != Some(&branch) {
            refuse!(
                Conflict,
                "Something else committed or switched branches here meanwhile. Review, and try again."
            );
        }
        // The index goes first: should the rest fail, the changes are merely staged.
        self.writing(["reset", "--quiet", &commit.id, "--"]).args(&commit.pathspecs).bytes().await?;
        let expected = commit.parent.as_deref().filter(|_| !commit.starts_branch).unwrap_or("");
        self.writing(["update-ref", "-m", "commit (longarm)", &branch, &commit.id, expected]).bytes().await?;
        if commit.starts_branch {
            self.writing(["symbolic-ref", "HEAD", &branch]).bytes().await?;
        }
        Ok(())
    }

    pub(super) fn check_finished(&self) -> Result<()> {
        match UNFINISHED.iter().find(|(name, _)| self.layout.own.join(name).exists()) {
            Some((_, what)) => {
                refuse!(Conflict, "A {what} is half done here. Finish it, or run `git {what} --abort`.")
            }
            None => Ok(()),
        }
    }

    async fn commit_tree(&self, tree: &str, parent: Option<&str>, message: &str) -> Result<String> {
        let finish = |call: Call| {
            let parents = parent.into_iter().flat_map(|parent| ["-p", parent]);
            let call = call.settings([("i18n.commitEncoding", "UTF-8")]).args(parents).args([tree]);
            call.input(format!("{}\n", message.trim())).text()
        };
        // A sandbox can make a repository, which must not get to use the owner's keys.
        let setting = |key| if self.git.is_trusted { self.config.get(key) } else { self.config.users(key) };
        if !setting("commit.gpgsign").is_some_and(means_on) {
            return finish(self.writing(["commit-tree", "--no-gpg-sign"])).await;
        }
        // Even a trusted repository chooses only the key, and not the program.
        let key = ["user.signingkey", "gpg.format"].into_iter().filter_map(|key| Some((key, setting(key)?)));
        let stranger = self.stranger().await?;
        finish(stranger.call(["commit-tree", "--gpg-sign"]).settings(key)).await
    }
}
