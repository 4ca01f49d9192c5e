//! What a workspace has changed since a base, committed or not. Nothing in the repository is written.

use std::fs;

pub use longarm_protocol::tools::{DiffSize, LogEntry, Review};
use longarm_protocol::{Code, Result, budget, refuse};
use serde::Serialize;

use super::{Repository, call::Call};
use crate::folder::explain;

/// What each list beside the diff may weigh.
const LIST_BUDGET: usize = 4_000;
const LONGEST_DIFF: usize = 256 << 20;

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
        let pathspecs = self.pathspecs(query.path.map(str::to_owned).as_slice())?;
        let status = self.status(&pathspecs).await?;
        let (base_name, base) = self.base(query.base, status.head.as_deref()).await?;

        // The uncommitted work becomes a commit in a store of our own.
        let scratch = self.scratch()?;
        let (index, objects) = (scratch.path().join("index"), scratch.path().join("objects"));
        let borrowed = self.layout.common.join("objects");
        fs::create_dir_all(objects.join("info"))
            .and_then(|()| {
                fs::write(objects.join("info/alternates"), borrowed.as_os_str().as_encoded_bytes())
            })
            .map_err(|error| explain(&objects, &error))?;
        let call = |args: &[&str]| {
            (self.reading(args).env("GIT_INDEX_FILE", &index).env("GIT_OBJECT_DIRECTORY", &objects))
                .settings([
                    ("core.bigFileThreshold", "16m"),
                    ("core.looseCompression", "1"),
                    ("core.fsync", "none"),
                ])
                .may_write(scratch.path())
        };
        let work = match &status.head {
            Some(head) if !status.has_work() => head.clone(),
            _ => status.write_tree(call).await?,
        };
        let fork = match (&base, &status.head) {
            (Some(base), Some(head)) if base != head => {
                self.reading(["merge-base", base, head]).answer().await?
            }
            _ => base.clone(),
        };
        let from = match &fork {
            Some(fork) => fork.clone(),
            None => call(&["hash-object", "-t", "tree", "--stdin"]).text().await?,
        };
        let relative = format!("--relative={}", self.prefix());
        let diff = |format| {
            call(&[
                "diff-tree",
                "-r",
                "-M",
                "--no-ext-diff",
                "--no-textconv",
                &relative,
                format,
                &from,
                &work,
                "--",
            ])
            .args(&pathspecs)
        };

        let version = format!("{from:.8}{work:.8}");
        let cursor = query.cursor.map(|cursor| offset_in(cursor, &version)).transpose()?;
        let (offset, weight) = (cursor.unwrap_or(0), query.weight.unwrap_or(budget::PAGE));
        let mut review = Review { branch: status.branch.clone(), base: base_name, ..Review::default() };
        let history = async {
            let (None, Some(head), Some(base)) = (cursor, &status.head, &base) else { return Ok(()) };
            self.add_log(&mut review, head, base, &pathspecs[0]).await?;
            review.merges_cleanly = (review.base != "HEAD").then_some(true);
            if fork.as_ref() == Some(base) {
                return Ok(());
            }
            let tree = format!("{work}^{{tree}}");
            let all = call(&["commit-tree", "--no-gpg-sign", "-m", "work", "-p", head, &tree]).text().await?;
            add_merge(&mut review, call(&["merge-tree", "--write-tree", "--name-only", base, &all])).await
        };
        let (size, patch, ()) = tokio::try_join!(
            diff("--shortstat").text(),
            diff("--patch").start_of((offset + weight) as u64),
            history
        )?;

        review.size = parse_size(&size);
        if cursor.is_none() {
            review.uncommitted = Some(first_of(&mut review, "uncommitted changes", status.changes));
        }
        add_page(&mut review, &patch, &version, query.cursor, weight)?;
        Ok(review)
    }

    /// The base's name, and its commit unless the repository has none yet.
    async fn base(&self, given: Option<&str>, head: Option<&str>) -> Result<(String, Option<String>)> {
        if let Some(name) = given.filter(|&name| name != "HEAD") {
            let commit = if name.contains('\0') { None } else { self.resolve(name).await? };
            if commit.is_none() {
                refuse!(
                    NotFound,
                    "The base {name:?} is no branch, tag or commit here. Name one, or leave it out."
                );
            }
            return Ok((name.to_owned(), commit));
        }
        if given.is_none()
            && self.layout.is_linked()
            && let Some(commit) = self.resolve("main-worktree/HEAD").await?
        {
            let branch =
                self.reading(["symbolic-ref", "--quiet", "--short", "main-worktree/HEAD"]).answer().await?;
            return Ok((branch.unwrap_or_else(|| commit.clone()), Some(commit)));
        }
        Ok(("HEAD".to_owned(), head.map(str::to_owned)))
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

/// Adds the page of `patch` at `cursor`. `version` must change whenever the patch does.
pub fn add_page(
    review: &mut Review,
    patch: &[u8],
    version: &str,
    cursor: Option<&str>,
    weight: usize,
) -> Result<()> {
    let offset = cursor.map_or(Ok(0), |cursor| offset_in(cursor, version))?;
    let rest = patch.get(offset..patch.len().min(offset + weight)).unwrap_or_default();
    let shown = add_diff(review, rest, weight);
    review.cursor = (shown < rest.len()).then(|| format!("{version}:{}", offset + shown));
    Ok(())
}

/// Fills the rest of the page with the start of `patch`, and returns how many bytes that took.
fn add_diff(review: &mut Review, patch: &[u8], weight: usize) -> usize {
    let room = weight.saturating_sub(budget::weight_of_json(review));
    // One character for each byte that is not UTF-8, so that lengths stay the same.
    let marked = |chunk: std::str::Utf8Chunk| [chunk.valid(), &"?".repeat(chunk.invalid().len())].concat();
    let text: String = patch.utf8_chunks().map(marked).collect();
    let mut shown = budget::head(&text, room);
    if shown.len() < text.len() {
        shown = shown.rfind('\n').map_or(shown, |end| &shown[..=end]);
    }
    if shown.as_bytes() != &patch[..shown.len()] {
        review.caveats.push("A file here is not UTF-8. Its other bytes are shown as `?`.".to_owned());
    }
    review.diff = shown.to_owned();
    shown.len()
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

fn offset_in(cursor: &str, version: &str) -> Result<usize> {
    let parsed = cursor.split_once(':').and_then(|(of, offset)| Some((of, offset.parse().ok()?)));
    match parsed {
        Some((of, offset @ ..LONGEST_DIFF)) if of == version => Ok(offset),
        Some((_, ..LONGEST_DIFF)) => {
            refuse!(
                Conflict,
                "The files, the base or the path changed since that page. Start again without a cursor."
            )
        }
        _ => {
            Err(Code::InvalidArgument
                .because("That cursor is not from git_review. Leave it out to start again."))
        }
    }
}
