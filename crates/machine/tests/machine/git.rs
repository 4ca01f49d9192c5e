use std::{fs, os::unix::fs::PermissionsExt};

use longarm_machine::{
    folder::Folder,
    git::{ChangeKind, Commit, Git, Repository, Review, ReviewQuery},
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
    Git {
        allowed: sample.root.clone(),
        is_trusted: false,
        sandbox: None,
        scratch: sample.base.join("scratch"),
    }
    .open(folder)
    .await
}

async fn open(sample: &Sample) -> Repository {
    open_at(sample, sample.folder()).await.unwrap()
}

async fn worktree(sample: &Sample, branch: &str) -> Repository {
    let made = open(sample).await.worktree(branch, &sample.base.join("trees").join(branch)).await.unwrap();
    open_at(sample, Folder::open(&made.path, "", &[]).unwrap()).await.unwrap()
}

async fn review(repository: &Repository) -> Review {
    repository.review(ReviewQuery::default()).await.unwrap()
}

async fn commit(repository: &Repository, branch: Option<&str>, paths: &[&str]) -> Result<Commit> {
    let paths: Vec<_> = paths.iter().map(|&path| path.to_owned()).collect();
    let commit = repository.prepare_commit("Change things", branch, &paths).await?;
    repository.land(&commit).await.map(|()| commit)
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
async fn a_long_diff_is_paged_until_the_files_change() {
    let sample = project();
    sample.put("long.txt", (0..4_000).map(|line| format!("line {line}\n")).collect::<String>());
    let repository = open(&sample).await;
    let mut page = review(&repository).await;
    let (first_cursor, mut diff) = (page.cursor.clone(), page.diff);
    while let Some(cursor) = page.cursor {
        page =
            repository.review(ReviewQuery { cursor: Some(&cursor), ..ReviewQuery::default() }).await.unwrap();
        diff += &page.diff;
    }
    git(&sample.root, "add -N long.txt");
    assert_eq!(diff.trim_end(), git(&sample.root, "diff"));
    sample.put("a.txt", "changed\n");
    let stale = ReviewQuery { cursor: first_cursor.as_deref(), ..ReviewQuery::default() };
    assert_refused(repository.review(stale).await, Code::Conflict, "changed since");
}

#[tokio::test]
async fn a_worktree_is_made_reused_reviewed_and_closed_only_when_clean() {
    let sample = project();
    let tree = worktree(&sample, "fix").await;
    fs::write(tree.top().join("a.txt"), "theirs\n").unwrap();
    let again = worktree(&sample, "fix").await;
    assert_eq!(review(&again).await.merges_cleanly, Some(true));

    sample.put("a.txt", "ours\n");
    git(&sample.root, "commit -qam second");
    let clash = review(&tree).await;
    assert_eq!(
        (&*clash.base, clash.merges_cleanly, clash.conflicts),
        ("main", Some(false), vec!["a.txt".into()])
    );
    assert!(clash.diff.contains("-one\n+theirs"));

    assert_refused(again.remove_worktree().await, Code::Conflict, "uncommitted");
    commit(&tree, None, &[]).await.unwrap();
    assert_eq!(review(&tree).await.log.len(), 1);
    git(tree.top(), "update-index --assume-unchanged a.txt");
    assert_refused(worktree(&sample, "fix").await.remove_worktree().await, Code::Conflict, "not to watch");
    git(tree.top(), "update-index --no-assume-unchanged a.txt");
    // Reviews and commits leave a credential store out, but closing would delete it.
    fs::write(tree.top().join(".netrc"), "SECRET").unwrap();
    assert_refused(worktree(&sample, "fix").await.remove_worktree().await, Code::Conflict, "uncommitted");
    fs::remove_file(tree.top().join(".netrc")).unwrap();
    assert_eq!(tree.remove_worktree().await.unwrap(), "fix");
    assert!(!sample.base.join("trees/fix").exists());

    fs::remove_dir_all(worktree(&sample, "fix").await.top()).unwrap();
    assert_eq!(fs::read(worktree(&sample, "fix").await.top().join("a.txt")).unwrap(), b"theirs\n");
    assert_eq!(worktree(&sample, "main").await.top(), sample.root);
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
    assert_refused(repository.remote_for("main").map(drop), Code::InvalidArgument, "no remote");
}

#[tokio::test]
async fn a_push_is_never_forced() {
    let sample = project();
    git(&sample.root, "config remote.origin.push +refs/heads/*:refs/heads/*");
    let repository = open(&sample).await;
    let (origin, remote) = (sample.base.join("origin.git"), repository.remote_for("main").unwrap());
    sample.put("a.txt", "pushed\n");
    let pushed = commit(&repository, None, &[]).await.unwrap();
    repository.push(&pushed, &remote).await.unwrap();
    assert_eq!(
        [git(&origin, "rev-parse main"), git(&sample.root, "rev-parse origin/main")],
        [&*pushed.id; 2]
    );

    git(&sample.root, "reset -q --hard HEAD~");
    sample.put("a.txt", "diverged\n");
    let diverged = repository.prepare_commit("Diverge", None, &[]).await.unwrap();
    assert_refused(repository.push(&diverged, &remote).await, Code::Conflict, "rejected");
    assert_eq!(git(&origin, "rev-parse main"), pushed.id);
    assert_eq!(git(&sample.root, "status --short"), " M a.txt");

    git(&sample.root, "remote set-url origin https://user:token@example.com/a.git");
    assert_eq!(open(&sample).await.remote_for("main").unwrap().address(), "https://example.com/a.git");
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
async fn no_program_that_the_repository_names_is_run() {
    let sample = project();
    let log = sample.base.join("ran");
    let plant = |path: &str| {
        let path = sample.put(path, format!("#!/bin/sh\necho \"$0 $*\" >> {}\ncat\n", log.display()));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path.display().to_string()
    };
    let module = sample.root.join("module");
    sample.put("module/file", "one\n");
    sample.put("module/.gitattributes", "* filter=inner\n");
    for args in ["init -q", "add .", "commit -qm first"] {
        git(&module, args);
    }
    sample.put(".gitattributes", "* filter=a=b diff=x merge=x\n*.txt filter=long\n");
    git(&sample.root, "init -q --bare inside.log");
    for args in ["add .", "commit -qm second", "remote set-url origin inside.log"] {
        git(&sample.root, args);
    }

    let program = plant("../program");
    let hooks =
        "pre-commit commit-msg post-commit post-checkout pre-push reference-transaction post-index-change";
    hooks.split(' ').for_each(|hook| drop(plant(&format!(".git/hooks/{hook}"))));
    plant("inside.log/hooks/pre-receive");
    git(&module, &format!("config filter.inner.clean {program}"));
    let keys = "core.fsmonitor core.pager core.editor core.sshCommand core.askPass credential.helper gpg.program \
        diff.external diff.x.command diff.x.textconv merge.x.driver filter.a=b.clean filter.a=b.smudge \
        filter.long.process remote.origin.receivepack";
    for key in keys.split_whitespace() {
        git(&sample.root, &format!("config --file .git/included {key} {program}"));
    }
    git(&sample.root, "config log.showSignature true");
    git(&sample.root, "config include.path included");
    sample.put("module/file", "two\n");

    let (repository, tree) = (open(&sample).await, worktree(&sample, "fix").await);
    for (repository, text) in [(&repository, "ours\n"), (&tree, "theirs\n")] {
        for name in ["a.txt", "new"] {
            fs::write(repository.top().join(name), text).unwrap();
        }
        assert!(review(repository).await.diff.contains(text));
        let commit = commit(repository, None, &[]).await.unwrap();
        repository.push(&commit, &repository.remote_for(&commit.branch).unwrap()).await.unwrap();
    }
    assert_eq!(review(&tree).await.merges_cleanly, Some(false));
    tree.remove_worktree().await.unwrap();
    assert_eq!(fs::read_to_string(&log).unwrap_or_default(), "");

    // Git itself does run them, so the test can see it.
    sample.put("new", "mine\n");
    git(&sample.root, "-c core.fsmonitor= hash-object new");
    assert!(log.exists());
}

#[tokio::test]
async fn a_filter_that_is_required_stops_the_commit_instead_of_being_skipped() {
    let sample = project();
    git(&sample.root, "config filter.encrypt.clean rev");
    git(&sample.root, "config filter.encrypt.required true");
    sample.put(".gitattributes", "*.key filter=encrypt\n");
    sample.put("a.key", "plain\n");
    assert_refused(commit(&open(&sample).await, None, &[]).await, Code::NotAllowed, "filter program");
}

#[tokio::test]
async fn only_a_trusted_repository_chooses_how_commits_are_signed() {
    let sample = project();
    for setting in ["commit.gpgsign true", "gpg.format ssh", "user.signingkey /no/such/key"] {
        git(&sample.root, &format!("config {setting}"));
    }
    sample.put("a.txt", "uno\n");
    let trusted = Git {
        allowed: sample.root.clone(),
        is_trusted: true,
        sandbox: None,
        scratch: sample.base.join("scratch"),
    };
    let error = commit(&trusted.open(sample.folder()).await.unwrap(), None, &[]).await.unwrap_err();
    assert!(error.to_string().contains("commit-tree"), "{error}");

    commit(&open(&sample).await, None, &[]).await.unwrap();
    assert!(!git(&sample.root, "cat-file commit HEAD").contains("gpgsig"));
}
