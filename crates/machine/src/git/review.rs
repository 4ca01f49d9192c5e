//! What a workspace has changed since a base, committed or not. Nothing in the repository is written.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
pub use longarm_protocol::tools::{DiffSize, LogEntry, Review};
use longarm_protocol::{Result, budget, refuse};
use serde::Serialize;
use twox_hash::XxHash3_64;

use super::{
    Change, Repository,
    call::Call,
    ended_with_nul,
    pages::{LONGEST_DIFF, Patch, add_page, read_cursor},
    status::{Entry, literally},
    survey::{Survey, put_entries},
};

/// What each list beside the diff may weigh.
const LIST_BUDGET: usize = 4_000;

/// New files are read this many at a time, so that a stray folder of thousands does not hold up the first page.
const NEW_AT_ONCE: usize = 300;

/// With no more changes than this, git finds them sooner by name than by looking at every file again.
const FEW_CHANGES: usize = 50;

#[derive(Clone, Copy, Debug, Default)]
pub struct ReviewQuery<'a> {
    /// Without one: in a linked worktree the main checkout's branch, else the last commit.
    pub base: Option<&'a str>,
    pub path: Option<&'a str>,
    pub cursor: Option<&'a str>,
    /// What the page may weigh, if not [`budget::PAGE`].
    pub weight: Option<usize>,
}

impl Repository {
    pub async fn review(&self, query: ReviewQuery<'_>) -> Result<Review> {
        self.review_with(query, async { |_: &mut Review| () }).await
    }

    /// `more` runs meanwhile, and adds to the first page before the diff fills it.
    pub async fn review_with(
        &self,
        query: ReviewQuery<'_>,
        more: impl Future<Output: FnOnce(&mut Review)>,
    ) -> Result<Review> {
        let key = format!("{:?}", (self.folder.path(), query.base, query.path));
        let (cursor, weight) =
            (query.cursor.map(read_cursor).transpose()?, query.weight.unwrap_or(budget::PAGE));
        let (mut review, mut patch) = match cursor {
            None => {
                let (found, add) = tokio::join!(self.changes(query, ""), more);
                let (mut review, patch) = found?;
                review.uncommitted =
                    review.uncommitted.take().map(|all| first_of(&mut review, "uncommitted changes", all));
                add(&mut review);
                (review, patch)
            }
            Some((version, _)) => {
                let patch = match Patch::take(&key, version) {
                    Some(kept) => kept,
                    None => self.changes(query, "").await?.1,
                };
                let (branch, base) = (patch.branch.clone(), patch.base.clone());
                (Review { size: patch.size, branch, base, ..Review::default() }, patch)
            }
        };
        let end = cursor.map_or(0, |(_, offset)| offset) + weight;
        while patch.bytes.len() < end.min(LONGEST_DIFF) && !patch.later.is_empty() {
            let (new, index) = (
                Vec::from_iter(patch.later.drain(..NEW_AT_ONCE.min(patch.later.len()))),
                self.scratch.free_path()?,
            );
            self.intend_to_add(&new, &index).await?;
            patch.bytes.extend(self.diff(self.empty_tree(), Some(&index), &[], "").await?.1);
        }
        add_page(&mut review, &patch.bytes, &patch.version, query.cursor, weight)?;
        if review.cursor.is_some() {
            patch.keep(key);
        }
        Ok(review)
    }

    /// `outer` is where a submodule lies, with its closing `/`.
    async fn changes(&self, query: ReviewQuery<'_>, outer: &str) -> Result<(Review, Patch)> {
        let paths = Vec::from_iter(query.path.map(str::to_owned));
        let (Survey { status, mut index, submodules }, base) =
            tokio::try_join!(self.survey(&paths), self.base(query.base))?;
        let (base_name, base) =
            base.map_or(("HEAD".into(), status.head.clone()), |(name, commit)| (name, Some(commit)));
        let fork = match (&base, &status.head) {
            (Some(base), Some(head)) if base != head => self.fork_of(base, head).await?,
            _ => base.clone(),
        };
        let (ahead, behind) = status.divergence.unzip();
        let mut review =
            Review { branch: status.branch.clone(), base: base_name, ahead, behind, ..Review::default() };

        let work = Vec::from_iter(status.entries.iter().filter(|entry| entry.is_work()));
        let mut new =
            Vec::from_iter(work.iter().filter(|entry| entry.is_untracked).map(|entry| entry.name.clone()));
        let later = new.split_off(if outer.is_empty() { NEW_AT_ONCE.min(new.len()) } else { new.len() });
        let pathspecs = self.pathspecs(&paths)?;
        let named =
            work.iter().map(|entry| entry.name.to_str().ok().map(literally)).collect::<Option<Vec<_>>>();
        let named = named.filter(|named| fork == status.head && named.len() <= FEW_CHANGES);
        let diff = async {
            if !new.is_empty() {
                let copy = index.take().map_or_else(|| self.copy_of_index(), Ok)?;
                self.intend_to_add(&new, index.insert(copy)).await?;
            }
            if named.as_ref().is_some_and(Vec::is_empty) {
                return Ok(Default::default());
            }
            let from = fork.as_deref().unwrap_or(self.empty_tree());
            self.diff(from, index.as_deref(), named.as_ref().unwrap_or(&pathspecs), outer).await
        };
        let log = async {
            match status.head.as_ref().zip(base.as_ref()).filter(|_| outer.is_empty()) {
                Some((head, base)) => self.add_log(&mut review, head, base, &pathspecs[0]).await,
                None => Ok(()),
            }
        };
        let ((mut size, mut bytes), ()) = tokio::try_join!(diff, log)?;
        if let Some((head, base)) = status.head.as_ref().zip(base.as_ref()).filter(|_| review.base != "HEAD")
        {
            review.merges_cleanly = Some(true);
            if fork.as_ref() != Some(base) {
                let read = work
                    .iter()
                    .filter(|it| it.is_unstaged && !it.is_untracked)
                    .map(|it| &it.name)
                    .chain(&new);
                add_merge(&mut review, self.trial_merge(head, base, ended_with_nul(read), index).await?)
                    .await?;
            }
        }

        let mut uncommitted = Vec::from_iter(status.entries.iter().map(|entry| entry.change.clone()));
        for (path, submodule) in &submodules {
            let inside = query
                .path
                .and_then(|it| Path::new(it).strip_prefix(path).ok()?.to_str())
                .filter(|it| !it.is_empty());
            let (query, outer) =
                (ReviewQuery { base: Some("HEAD"), path: inside, ..query }, format!("{outer}{path}/"));
            let (inner, patch) = Box::pin(submodule.changes(query, &outer)).await?;
            let changes = inner.uncommitted.into_iter().flatten();
            uncommitted.extend(changes.map(|it| Change { path: format!("{path}/{}", it.path), ..it }));
            size += patch.size;
            bytes.extend(patch.bytes);
        }
        size.files_changed += later.len() as u64;
        add_caveats(&mut review, &work, later.len(), bytes.len());
        let version = format!(
            "{:x}",
            XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(&ended_with_nul(&later)), &bytes)
        );
        let patch =
            Patch { version, bytes, later, size, branch: review.branch.clone(), base: review.base.clone() };
        Ok((Review { uncommitted: Some(uncommitted), size, ..review }, patch))
    }

    /// Makes git look at these new files, without storing any of them.
    async fn intend_to_add(&self, names: &[Vec<u8>], index: &Path) -> Result<()> {
        let start = format!("100644 {}\t", self.empty_tree());
        put_entries(
            self.reading(["update-index"]).index(index),
            names.iter().map(|name| [start.as_bytes(), name].concat()),
        )
        .await
    }

    /// From a commit or a tree to the files as they are.
    async fn diff(
        &self,
        from: &str,
        index: Option<&Path>,
        pathspecs: &[String],
        outer: &str,
    ) -> Result<(DiffSize, Vec<u8>)> {
        let call =
            self.reading(["diff-index", "-M", "--shortstat", "--patch", "--no-ext-diff", "--no-textconv"]);
        let call = index
            .into_iter()
            .fold(call, |call, index| call.index(index))
            .settings([("core.bigFileThreshold", "16m")]);
        let call = call.args([
            format!("--relative={}", self.prefix()),
            format!("--src-prefix=a/{outer}"),
            format!("--dst-prefix=b/{outer}"),
        ]);
        let mut printed = call
            .args(["--ignore-submodules=dirty", from, "--"])
            .args(pathspecs)
            .start_of(LONGEST_DIFF as u64)
            .await?;
        let patch = printed.split_off(printed.find("diff --git").unwrap_or(printed.len()));
        Ok((parse_size(&printed.to_str_lossy()), patch))
    }

    /// The call that merges all the work into the base, in a store of our own. `unstaged` names what must be read for that.
    async fn trial_merge(
        &self,
        head: &str,
        base: &str,
        unstaged: Vec<u8>,
        index: Option<PathBuf>,
    ) -> Result<Call> {
        let (index, objects) = (
            index.map_or_else(|| self.copy_of_index(), Ok)?,
            self.scratch.objects(&self.layout.common.join("objects"))?,
        );
        let call = |args: &[&str]| {
            let quick = [("core.looseCompression", "1"), ("core.fsync", "none")];
            self.reading(args).index(&index).env("GIT_OBJECT_DIRECTORY", &objects).settings(quick)
        };
        call(&["update-index", "--add", "--remove", "--replace", "-z", "--stdin"])
            .input(unstaged)
            .bytes()
            .await?;
        let tree = call(&["write-tree"]).text().await?;
        let all = call(&["commit-tree", "--no-gpg-sign", "-m", "work", "-p", head, &tree]).text().await?;
        Ok(call(&["merge-tree", "--write-tree", "--name-only", base, &all]))
    }

    /// Its name and its commit, unless it is `HEAD`.
    async fn base(&self, given: Option<&str>) -> Result<Option<(String, String)>> {
        match given {
            Some("HEAD") => Ok(None),
            Some(name) => match self.resolve(name).await? {
                Some(commit) => Ok(Some((name.to_owned(), commit))),
                None => refuse!(
                    NotFound,
                    "The base {name:?} is no branch, tag or commit here. Name one, or leave it out."
                ),
            },
            None if !self.layout.is_linked() => Ok(None),
            None => {
                let (commit, branch) =
                    tokio::try_join!(self.resolve("main-worktree/HEAD"), self.main_checkouts_branch())?;
                Ok(commit.map(|commit| (branch.unwrap_or_else(|| commit.clone()), commit)))
            }
        }
    }

    /// The commits since the base, or else the last few.
    async fn add_log(&self, review: &mut Review, head: &str, base: &str, pathspec: &str) -> Result<()> {
        let (count, range) =
            if head == base { ("-5", head.to_owned()) } else { ("-1000", format!("{base}..{head}")) };
        let call = self.reading([
            "log",
            "--no-show-signature",
            "--format=%h%x00%as%x00%an%x00%s",
            count,
            &range,
            "--",
        ]);
        let log = call.args(Some(pathspec).filter(|pathspec| !pathspec.ends_with("literal)"))).text().await?;
        let entries = log.lines().map(|line| {
            let mut fields = line.split('\0').map(|field| budget::brief(field, 400));
            let [commit, date, author, subject] = [(); 4].map(|()| fields.next().unwrap_or_default());
            LogEntry { commit, date, author, subject }
        });
        review.commits = (review.base != "HEAD").then(|| if head == base { 0 } else { log.lines().count() });
        review.log = first_of(review, "commits", entries.collect());
        Ok(())
    }
}

async fn add_merge(review: &mut Review, merge: Call) -> Result<()> {
    let output = merge.output().await?;
    review.merges_cleanly = matches!(output.code, 0 | 1).then_some(output.code == 0);
    if review.merges_cleanly.is_none() {
        review.caveats.push(format!("The merge could not be tried: {}", budget::brief(&output.stderr, 400)));
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    let conflicts = listing.lines().skip(1).take_while(|line| !line.is_empty()).map(str::to_owned);
    review.conflicts = first_of(review, "conflicts", conflicts.collect());
    Ok(())
}

fn add_caveats(review: &mut Review, work: &[&Entry], later: usize, length: usize) {
    if let Some(entry) = work.iter().find(|entry| entry.is_unwatched) {
        let path = budget::brief(&entry.change.path, 400);
        review.caveats.push(format!(
            "Git was told not to watch {path}, so git_publish leaves it out unless paths names it."
        ));
    }
    if later > 0 {
        review.caveats.push(format!(
            "{later} new files come on later pages, and count in neither insertions nor merges_cleanly."
        ));
    }
    if length >= LONGEST_DIFF - 1_000 {
        review
            .caveats
            .push(format!("The diff is cut at {} MB. Pass `path` to see the rest.", LONGEST_DIFF >> 20));
    }
}

fn first_of<T: Serialize>(review: &mut Review, what: &str, mut items: Vec<T>) -> Vec<T> {
    let (fitting, all) = (budget::count_within(&items, LIST_BUDGET), items.len());
    if fitting < all {
        review.caveats.push(format!("Only {fitting} of {all} {what} are listed. Pass `path` to see others."));
        items.truncate(fitting);
    }
    items
}

/// From a line like `2 files changed, 5 insertions(+)`.
fn parse_size(line: &str) -> DiffSize {
    let count = |what| {
        let part = line.split(',').find(|part| part.contains(what));
        part.and_then(|part| part.split_whitespace().next()?.parse().ok()).unwrap_or(0)
    };
    DiffSize { files_changed: count("file"), insertions: count("insertion"), deletions: count("deletion") }
}
