use std::fs;

use longarm_machine::{
    folder::Folder,
    git::{ChangeKind, Commit, Git, Repository, Review, ReviewQuery, Selection},
};
use longarm_protocol::{Code, Result};
use longarm_testkit::git::{git, publish_project};

use crate::sample::{Sample, assert_refused};

/// A repository with one commit on `main`, which `origin` has too.
fn project() -> Sample {
    let sample = Sample::new();
    sample.put("a.txt", "one\n");
    sample.put("sub/b.txt", "two\n");
    sample.put(".gitignore", "*.log\n");
    publish_project(&sample.root);
    sample
}

async fn open_at(sample: &Sample, folder: Folder) -> Result<Repository> {
    Git::new(sample.root.clone(), sample.base.join("longarm")).open(folder).await
}

async fn open(sample: &Sample) -> Repository {
    open_at(sample, sample.folder()).await.unwrap()
}

async fn review(repository: &Repository) -> Review {
    repository.review(ReviewQuery::default()).await.unwrap()
}

async fn prepare(repository: &Repository, branch: Option<&str>, paths: &[&str]) -> Result<Commit> {
    let paths: Vec<_> = paths.iter().map(|&path| path.to_owned()).collect();
    let (commit, draft) =
        repository.stage("Change things", branch, Selection { paths: &paths, within: None }).await?;
    repository.complete(commit, draft, false).await
}

async fn commit(repository: &Repository, branch: Option<&str>, paths: &[&str]) -> Result<Commit> {
    let commit = prepare(repository, branch, paths).await?;
    repository.land(&commit, true).await.map(|_| commit)
}

#[tokio::test]
async fn a_review_shows_new_files_hides_secrets_and_changes_nothing() {
    let sample = project();
    sample.put("a.txt", "uno\n");
    sample.put("sub/né w.txt", b"caf\xe9\n");
    for hidden in ["debug.log", "state/token", ".ssh/id", "sub/.netrc"] {
        sample.put(hidden, "SECRET");
    }
    fs::remove_file(sample.root.join("sub/b.txt")).unwrap();
    let stored = || (sample.get(".git/index"), git(&sample.root, "count-objects"));
    let before = stored();

    let all = review(&open(&sample).await).await;
    let changes: Vec<_> = all.uncommitted.iter().flatten().map(|it| (it.path.as_str(), it.change)).collect();
    use ChangeKind::*;
    assert_eq!(changes, [("a.txt", Modified), ("sub/b.txt", Deleted), ("sub/né w.txt", New)]);
    assert_eq!((all.size.files_changed, all.size.insertions, all.size.deletions), (3, 2, 2));
    assert!(all.diff.contains("+uno") && all.diff.contains("+caf?") && !all.diff.contains("SECRET"));
    assert!(all.caveats[0].contains("not UTF-8"));
    assert_eq!((all.branch.as_deref(), all.log[0].subject.as_str()), (Some("main"), "first"));
    assert!(stored() == before);

    let part = review(&open_at(&sample, sample.folder().subfolder("sub").unwrap()).await.unwrap()).await;
    assert!(part.diff.contains("--- a/b.txt") && !part.diff.contains("uno"), "{}", part.diff);
}

#[tokio::test]
async fn a_long_diff_is_paged_as_it_was_at_its_first_page() {
    let sample = project();
    sample.put("long.txt", (0..4_000).map(|line| format!("line {line}\n")).collect::<String>());
    let repository = open(&sample).await;
    let mut page = review(&repository).await;
    let (first_cursor, mut diff) = (page.cursor.clone(), page.diff);
    sample.put("sub/b.txt", "meanwhile\n");
    while let Some(cursor) = page.cursor {
        page =
            repository.review(ReviewQuery { cursor: Some(&cursor), ..ReviewQuery::default() }).await.unwrap();
        diff += &page.diff;
    }
    git(&sample.root, "add -N long.txt");
    assert_eq!(diff.trim_end(), git(&sample.root, "diff long.txt"));
    sample.put("a.txt", "changed\n");
    let stale = ReviewQuery { cursor: first_cursor.as_deref(), ..ReviewQuery::default() };
    assert_refused(repository.review(stale).await, Code::Conflict, "changed since");
}

#[tokio::test]
async fn thousands_of_new_files_are_all_in_the_pages() {
    let sample = project();
    (0..1_000).for_each(|number| drop(sample.put(format!("new/{number}"), "text\n")));
    let repository = open(&sample).await;
    let mut page = review(&repository).await;
    let (size, mut diff) = (page.size, page.diff);
    while let Some(cursor) = page.cursor {
        page =
            repository.review(ReviewQuery { cursor: Some(&cursor), ..ReviewQuery::default() }).await.unwrap();
        diff += &page.diff;
    }
    assert_eq!((size.files_changed, diff.matches("+text\n").count()), (1_000, 1_000));
}

#[tokio::test]
async fn a_worktrees_review_tries_the_merge_of_all_its_work() {
    let sample = project();
    git(&sample.root, "worktree add -q -b fix tree.log");
    sample.put("tree.log/a.txt", "theirs\n");
    let tree = open_at(&sample, sample.folder().subfolder("tree.log").unwrap()).await.unwrap();
    assert_eq!(review(&tree).await.merges_cleanly, Some(true));

    sample.put("a.txt", "ours\n");
    git(&sample.root, "commit -qam second");
    let clash = review(&tree).await;
    assert_eq!(
        (&*clash.base, clash.merges_cleanly, clash.conflicts),
        ("main", Some(false), vec!["a.txt".into()])
    );
    assert!(clash.diff.contains("-one\n+theirs"));
    commit(&tree, None, &[]).await.unwrap();
    assert_eq!(review(&tree).await.log.len(), 1);

    // Reviews and commits leave a credential store out, but closing would take it.
    assert_eq!(tree.leftovers().await.unwrap().work, None);
    sample.put("tree.log/.netrc", "SECRET");
    assert!(tree.leftovers().await.unwrap().work.is_some());
}

#[tokio::test]
async fn a_commit_takes_only_what_is_named() {
    let sample = project();
    sample.put("a.txt", "staged\n");
    git(&sample.root, "add a.txt");
    sample.put("sub/*.txt", "new\n");
    sample.put("sub/b.txt", "unstaged\n");
    sample.link("link", "../outside/secret");
    let repository = open(&sample).await;
    commit(&repository, Some("topic"), &["sub/*.txt", "link"]).await.unwrap();
    assert_eq!(git(&sample.root, "show --name-only --format=%s"), "Change things\n\nlink\nsub/*.txt");
    assert_eq!(git(&sample.root, "status --short --branch"), "## topic\nM  a.txt\n M sub/b.txt");
    assert_eq!(git(&sample.root, "rev-list --count main"), "1");

    assert_refused(commit(&repository, None, &["typo"]).await, Code::NotFound, "typo");
    assert_refused(commit(&repository, None, &["../outside"]).await, Code::NotAllowed, "outside");
    assert_refused(commit(&repository, Some("main"), &[]).await, Code::Conflict, "exists");
    for name in ["--force", "a..b", "HEAD", "a b"] {
        assert_refused(commit(&repository, Some(name), &[]).await, Code::InvalidArgument, "branch name");
    }
    assert!(commit(&repository, None, &[]).await.unwrap().is_new());
    assert!(!commit(&repository, None, &[]).await.unwrap().is_new());
    assert_eq!(git(&sample.root, "status --short"), "");
}

#[tokio::test]
async fn the_first_commit_can_be_reviewed_and_made() {
    let sample = Sample::new();
    assert_refused(
        open_at(&sample, sample.folder()).await.map(drop),
        Code::InvalidArgument,
        "not a git repository",
    );
    git(&sample.root, "init -qb main");
    sample.put("a.txt", "one\n");
    let repository = open(&sample).await;
    assert!(review(&repository).await.diff.contains("+one"));
    commit(&repository, None, &[]).await.unwrap();
    assert_eq!(git(&sample.root, "show main:a.txt"), "one");
    assert_refused(repository.push_remote("main").await.map(drop), Code::InvalidArgument, "no remote");
}

#[tokio::test]
async fn a_push_is_never_forced() {
    let sample = project();
    git(&sample.root, "config remote.origin.push +refs/heads/*:refs/heads/*");
    let repository = open(&sample).await;
    let (origin, remote) = (sample.base.join("origin.git"), repository.push_remote("main").await.unwrap());
    sample.put("a.txt", "pushed\n");
    let pushed = commit(&repository, None, &[]).await.unwrap();
    repository.push(&pushed, &remote).await.unwrap();
    assert_eq!(
        [git(&origin, "rev-parse main"), git(&sample.root, "rev-parse origin/main")],
        [&*pushed.id; 2]
    );

    git(&sample.root, "reset -q --hard HEAD~");
    sample.put("a.txt", "diverged\n");
    let diverged = prepare(&repository, None, &[]).await.unwrap();
    assert_refused(repository.push(&diverged, &remote).await, Code::Conflict, "rejected");
    assert_eq!(git(&origin, "rev-parse main"), pushed.id);
    assert_eq!(git(&sample.root, "status --short"), " M a.txt");

    git(&sample.root, "remote set-url origin https://user:token@example.com/a.git");
    assert_eq!(open(&sample).await.push_remote("main").await.unwrap().address(), "https://example.com/a.git");
}

#[tokio::test]
async fn a_repository_cannot_point_outside_the_allowed_folder() {
    let sample = project();
    git(&sample.root, &format!("config core.worktree {}/outside", sample.base.display()));
    assert_eq!(review(&open(&sample).await).await.diff, "");
    sample.put("pointer/.git", "gitdir: ../../origin.git");
    sample.put("common/.git/HEAD", "ref: refs/heads/main");
    sample.put("common/.git/commondir", "../../../origin.git");
    for name in ["pointer", "common"] {
        let folder = sample.folder().subfolder(name).unwrap();
        assert_refused(
            open_at(&sample, folder).await.map(drop),
            Code::NotAllowed,
            "outside the allowed folder",
        );
    }
    let below = Folder::open(&sample.root.join("sub"), "", &[]).unwrap();
    assert_refused(open_at(&sample, below).await.map(drop), Code::NotAllowed, "above the allowed folder");
}

#[tokio::test]
async fn a_filter_that_may_not_run_stops_the_commit_instead_of_being_skipped() {
    let sample = project();
    git(&sample.root, "config filter.encrypt.clean rev");
    sample.put(".gitattributes", "*.txt filter=encrypt\n");
    sample.put("a.txt", "plain\n");
    assert_refused(commit(&open(&sample).await, None, &[]).await, Code::NotAllowed, "filter");
}

#[tokio::test]
async fn a_commit_that_cannot_be_signed_is_not_made() {
    let sample = project();
    for setting in ["commit.gpgsign true", "gpg.format ssh", "user.signingkey /no/such/key"] {
        git(&sample.root, &format!("config {setting}"));
    }
    sample.put("a.txt", "uno\n");
    let error = commit(&open(&sample).await, None, &[]).await.unwrap_err();
    assert!(error.to_string().contains("/no/such/key"), "{error}");
    assert_eq!(git(&sample.root, "status --short"), " M a.txt");
}
