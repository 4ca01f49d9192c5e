//! Makes a commit as `git add -A` and `git commit` would, on an index of its own. No branch holds it until it is
//! landed, so a push can fail in between and leave nothing changed.

use std::{
    collections::HashSet,
    ffi::OsStr,
    path::{Path, PathBuf},
};

use bstr::ByteSlice;
use longarm_protocol::{Result, refuse};

use super::{
    ChangeKind, Repository, Step,
    call::Call,
    config::means_on,
    ended_with_nul, secrets,
    status::Entry,
    survey::{Survey, put_entries},
};

/// What git leaves in its folder while one of these is half done.
const UNFINISHED: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
];

/// Which of the workspace's changes to commit. By default, all.
#[derive(Default)]
pub struct Selection<'a> {
    /// Only these files and folders. A file that is named here is never held back.
    pub paths: &'a [String],
    /// Only what lies at or below one of these, relative to the workspace.
    pub within: Option<HashSet<PathBuf>>,
}

/// What is staged for a commit, and its message. Hooks may change both.
pub struct Draft {
    /// `None` for the repository's own, as in a merge.
    index: Option<PathBuf>,
    message: PathBuf,
    /// What the message hooks are told of where it came from.
    source: &'static str,
    tree: String,
    parents: Vec<String>,
    pub has_changes: bool,
}

#[derive(Debug, Default)]
pub struct Commit {
    /// With nothing to commit, the one that is checked out.
    pub id: String,
    pub branch: String,
    /// What it changes, relative to the workspace.
    pub files: Vec<String>,
    /// New files that look like secrets, files that git was told not to watch or check out, and stale submodules.
    pub held_back: Vec<String>,
    pub nested_repositories: Vec<String>,
    pub(super) parent: Option<String>,
    pub(super) starts_branch: bool,
}

impl Commit {
    pub fn is_new(&self) -> bool {
        self.parent.as_ref() != Some(&self.id)
    }
}

impl Repository {
    /// Stages a commit for the current branch, or for a new `branch`. [`Self::complete`] then makes it.
    pub async fn stage(
        &self,
        message: &str,
        branch: Option<&str>,
        selection: Selection<'_>,
    ) -> Result<(Commit, Draft)> {
        if message.trim().is_empty() || message.contains('\0') {
            refuse!(
                InvalidArgument,
                "The commit message is empty or holds a NUL. Say what changed, and why."
            );
        }
        self.check_finished()?;
        let Survey { mut status, index, submodules } = self.survey(selection.paths).await?;
        if let Some(entry) = status.entries.iter().find(|it| it.change.change == ChangeKind::Conflicted) {
            refuse!(
                Conflict,
                "{} has a merge conflict. Resolve it, and `git add` the file.",
                entry.change.path
            );
        }
        for (path, submodule) in submodules.iter().filter(|(path, _)| selection.touches(path.as_ref())) {
            if let Some(first) = submodule.status(&[], None).await?.entries.iter().find(|it| it.is_work()) {
                refuse!(
                    Conflict,
                    "{path} is a submodule with changes of its own, such as {}, which no commit here can hold. Open it \
                     with workspace_open and publish there first, or pass paths that leave it out.",
                    first.change.path
                );
            }
        }
        let named = self.check_named(selection.paths, &status.entries).await?;
        let mut commit = Commit { parent: status.head.clone(), ..Commit::default() };
        (commit.branch, commit.starts_branch) = self.choose_branch(branch, status.branch.as_deref()).await?;

        status.entries.retain(|it| selection.touches(it.change.path.as_ref()));
        let stale = if submodules.is_empty() { Vec::new() } else { self.stale_submodules().await? };
        for entry in status.entries.iter_mut().filter(|it| it.is_unstaged && stale.contains(&it.change.path))
        {
            entry.is_unwatched = true;
        }
        let chosen = self.choose(status.entries, &named, &mut commit);
        let (index, parents) =
            (index.map_or_else(|| self.copy_of_index(), Ok)?, Vec::from_iter(status.head.clone()));
        let before = self.tree_of(parents.first()).await?;
        let tree =
            if chosen.is_empty() { before.clone() } else { self.add(&chosen, &index, &before).await? };
        let draft = self.draft(message, "message", tree, parents)?;
        Ok((commit, Draft { index: Some(index), has_changes: draft.tree != before, ..draft }))
    }

    /// Makes the commit, from the draft as its hooks have left it.
    pub async fn complete(&self, mut commit: Commit, mut draft: Draft, was_hooked: bool) -> Result<Commit> {
        let before = self.tree_of(commit.parent.as_ref()).await?;
        if let Some(index) = draft.index.as_ref().filter(|_| was_hooked) {
            draft.tree = self.writing(["write-tree"]).index(index).text().await?;
        }
        if draft.tree == before {
            let Some(id) = commit.parent.clone() else {
                refuse!(
                    InvalidArgument,
                    "The repository is empty, so there is nothing to publish. Add a file."
                );
            };
            return Ok(Commit { id, ..commit });
        }
        let (id, changed) =
            tokio::try_join!(self.commit_draft(&draft), self.differences(&before, &draft.tree))?;
        let prefix = self.prefix();
        commit.files = changed.iter().map(|it| self.shown(&prefix, &it.name)).collect();
        Ok(Commit { id, ..commit })
    }

    /// The hooks that may refuse a draft, in their order.
    pub fn hooks_before(&self, draft: &Draft) -> Vec<Step> {
        let (message, source) = (draft.message.as_os_str(), OsStr::new(draft.source));
        let first = if draft.parents.len() > 1 { "pre-merge-commit" } else { "pre-commit" };
        let hooks =
            [(first, &[][..]), ("prepare-commit-msg", &[message, source]), ("commit-msg", &[message])];
        let index = draft.index.clone().unwrap_or_else(|| self.layout.own.join("index"));
        let steps = hooks.into_iter().filter_map(|(name, args)| self.hook(name, args, ""));
        steps.map(|step| Step { launch: step.launch.env("GIT_INDEX_FILE", &index), ..step }).collect()
    }

    pub fn check_finished(&self) -> Result<()> {
        match UNFINISHED.iter().find(|(name, _)| self.layout.own.join(name).exists()) {
            Some((_, what)) => {
                refuse!(
                    Conflict,
                    "A {what} is half done here. Through shell_run, finish it with `GIT_EDITOR=true git {what} --continue`, or run `git {what} --abort`."
                )
            }
            None => Ok(()),
        }
    }

    pub(super) fn draft(
        &self,
        message: &str,
        source: &'static str,
        tree: String,
        parents: Vec<String>,
    ) -> Result<Draft> {
        let message = self.scratch.create(format!("{}\n", message.trim()).as_bytes(), None)?;
        Ok(Draft { index: None, message, source, tree, parents, has_changes: true })
    }

    pub async fn commit_draft(&self, draft: &Draft) -> Result<String> {
        let tidy = self
            .reading(["stripspace"])
            .args(Some("-s").filter(|_| self.config.get("commit.cleanup") == Some("strip")));
        let message = tidy.input(self.scratch.read(&draft.message)?).bytes().await?;
        if message.is_empty() {
            refuse!(
                InvalidArgument,
                "The commit message is empty once git has tidied it. Say what changed, and why."
            );
        }
        self.commit_tree(&draft.tree, &draft.parents, |call| call.input(message)).await
    }

    /// `complete` gives the call its message, and perhaps another author.
    pub(super) async fn commit_tree(
        &self,
        tree: &str,
        parents: &[String],
        complete: impl FnOnce(Call) -> Call,
    ) -> Result<String> {
        let finish = |call: Call| {
            let parents = parents.iter().flat_map(|parent| ["-p", parent]);
            complete(call.settings([("i18n.commitEncoding", "UTF-8")]).args(parents).args([tree])).text()
        };
        // A repository of a sandbox's making must not get to use the owner's keys.
        let is_owners = !self.is_made_by_sandbox();
        let setting = |key| if is_owners { self.config.get(key) } else { self.config.users(key) };
        if !setting("commit.gpgsign").is_some_and(means_on) {
            return finish(self.writing(["commit-tree", "--no-gpg-sign"])).await;
        }
        // A repository chooses only the key, and not the program.
        let key = ["user.signingkey", "gpg.format"].into_iter().filter_map(|key| Some((key, setting(key)?)));
        let stranger = self.stranger().await?;
        finish(stranger.call(["commit-tree", "--gpg-sign"]).settings(key)).await
    }

    pub(super) async fn tree_of(&self, commit: Option<&String>) -> Result<String> {
        match commit {
            Some(commit) => self.reading(["rev-parse", &format!("{commit}^{{tree}}")]).text().await,
            None => Ok(self.empty_tree().into()),
        }
    }

    /// Leaves out what is held back, and tells `commit` of it. What is `named` never is.
    fn choose(&self, mut entries: Vec<Entry>, named: &HashSet<Vec<u8>>, commit: &mut Commit) -> Vec<Entry> {
        let is_checked_out = self.sparse_rules();
        entries.retain_mut(|entry| {
            let path = entry.change.path.clone();
            let is_secret = || {
                entry.change.change == ChangeKind::New
                    && secrets::looks_secret(self.folder.handle(), path.as_ref())
            };
            if !entry.is_work() {
                commit.nested_repositories.push(path);
                false
            } else if named.contains(&entry.name) {
                true
            } else if entry.is_unwatched || is_secret() {
                commit.held_back.push(path);
                false
            } else if entry.is_unstaged && !is_checked_out(&entry.name) {
                // Only what is staged of it counts.
                commit.held_back.push(path);
                entry.is_unstaged = false;
                !entry.is_untracked
            } else {
                true
            }
        });
        entries
    }

    /// Stages the chosen changes and no others, and gives the tree.
    async fn add(&self, chosen: &[Entry], index: &Path, before: &str) -> Result<String> {
        let (update, names) = (
            || self.writing(["update-index"]).index(index),
            HashSet::<_>::from_iter(chosen.iter().map(|it| &it.name)),
        );
        let staged = self.staged(before, Some(index)).await?;
        put_entries(update(), staged.iter().filter(|it| !names.contains(&it.name)).map(|it| it.record(0)))
            .await?;
        let (gone, present): (Vec<&Entry>, Vec<&Entry>) =
            chosen.iter().filter(|it| it.is_unstaged).partition(|it| it.change.change == ChangeKind::Deleted);
        for (entries, options) in
            [(gone, &["--force-remove"][..]), (present, &["--add", "--remove", "--replace"])]
        {
            if !entries.is_empty() {
                let names = ended_with_nul(entries.iter().map(|it| &it.name));
                update().args(options).args(["-z", "--stdin"]).input(names).bytes().await?;
            }
        }
        self.writing(["write-tree"]).index(index).text().await
    }

    /// Gives git's name for each.
    async fn check_named(&self, paths: &[String], entries: &[Entry]) -> Result<HashSet<Vec<u8>>> {
        let mut names = HashSet::new();
        for path in paths {
            let name = self.name_of(path.as_ref())?;
            if !name.is_empty() && !entries.iter().any(|entry| entry.name.to_path_lossy().starts_with(&name))
            {
                if self.folder.path().join(path).symlink_metadata().is_err() {
                    refuse!(
                        NotFound,
                        "{path} does not exist, so nothing was committed. git_review lists what changed."
                    );
                }
                let is_ignored = self
                    .reading(["check-ignore", "-z", "--stdin"])
                    .input(format!("./{name}\0"))
                    .output()
                    .await?
                    .code
                    == 0;
                if is_ignored {
                    refuse!(
                        InvalidArgument,
                        "Git ignores {path}, so nothing was committed. If it is meant, run `git add -f` on it first."
                    );
                }
            }
            names.insert(name.into_bytes());
        }
        Ok(names)
    }

    /// Also gives whether the branch is new.
    async fn choose_branch(&self, wanted: Option<&str>, current: Option<&str>) -> Result<(String, bool)> {
        let Some(branch) = wanted.or(current) else {
            refuse!(InvalidArgument, "No branch is checked out. Pass `branch` to start one for the commit.");
        };
        if current != Some(branch) {
            self.check_branch_name(branch).await?;
            if self.resolve_branch(branch).await?.is_some() {
                refuse!(
                    Conflict,
                    "The branch {branch} exists, and is not the one checked out here. Choose a new name, or work on it \
                     through workspace_open with `branch`."
                );
            }
        }
        Ok((branch.to_owned(), current != Some(branch)))
    }
}

impl Selection<'_> {
    fn touches(&self, path: &Path) -> bool {
        self.within.as_ref().is_none_or(|within| path.ancestors().any(|outer| within.contains(outer)))
    }
}
