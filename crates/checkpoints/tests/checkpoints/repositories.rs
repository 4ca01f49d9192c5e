//! Branches, indexes, and the contents that are borrowed from git.

use crate::{Project, names};

/// The pauses let git trust the times in its index.
const COMMITTED: &str = "git init -qb main; mkdir src; echo one >src/a; printf 'x\\r\\ny\\r\\n' >crlf; echo '* text=auto' >.gitattributes
    sleep 0.03; git add .; git commit -qm one";

const POSITION: &str =
    "git symbolic-ref HEAD; git for-each-ref; git ls-files -s; git status --short; git stash list";

fn undoes_and_redoes(project: &mut Project, script: &str) {
    let before = project.sh(POSITION);
    let (task, summary) = project.run(script);
    assert!(names(&summary.changed).contains(&".git"), "{script}: {summary:?}");
    let after = project.sh(POSITION);
    let undo = project.undo_whole(task);
    assert_eq!(project.sh(POSITION), before, "{script}");
    let redo = project.undo_whole(undo);
    assert_eq!(project.sh(POSITION), after, "{script}");
    project.undo_whole(redo);
    project.sh("git fsck --no-dangling");
}

#[test]
fn the_branch_and_the_index_go_back() {
    let mut project = Project::new(COMMITTED);
    project.sh("git branch other; echo two >src/a; git commit -qam two; echo staged >src/a; git add src; echo loose >>src/a");
    for script in [
        "git commit -qam three",
        "git reset -q --hard HEAD~",
        "git stash -q",
        "git switch -qc fix/it; git commit -qam three",
        "git checkout -qf other; echo clash >src/a; git commit -qam clash; git merge main || true",
    ] {
        undoes_and_redoes(&mut project, script);
    }
    let (task, _) = project.run("git branch -qD other");
    project.undo_whole(task);
    project.sh("git rev-parse --verify other; git pack-refs --all");
    undoes_and_redoes(&mut project, "git commit -qam three");
}

#[test]
fn a_subfolder_and_a_worktree_move_their_repository_back() {
    for workspace in ["project/src", "tree"] {
        let mut project = Project::new(COMMITTED);
        project.sh("git worktree add -q ../tree");
        project.path = project.path.parent().unwrap().join(workspace);
        undoes_and_redoes(&mut project, "echo new >new; git add .; git commit -qm new");
    }
}

#[test]
fn a_later_commit_keeps_the_branch_and_a_refreshed_index_is_no_change() {
    let mut project = Project::new(COMMITTED);
    assert_eq!(names(&project.run("touch src/a; git status").1.changed), [""; 0]);
    let (task, _) = project.run("echo two >src/a; git commit -qam two");
    let head = project.sh("git commit -q --allow-empty -m owners; git rev-parse HEAD");
    let (_, restored) = project.undo(task);
    assert_eq!((names(&restored.restored), names(&restored.conflicts)), (vec!["src/a"], vec![".git"]));
    assert_eq!(project.sh("git rev-parse HEAD"), head);
}

#[test]
fn another_worktrees_commit_is_left_alone() {
    let mut project = Project::new(COMMITTED);
    project.sh("git worktree add -q ../tree");
    let (task, _) =
        project.run("git commit -q --allow-empty -m own; git -C ../tree commit -q --allow-empty -m other");
    project.undo_whole(task);
    assert_eq!(project.sh("git log -1 --format=%s main; git log -1 --format=%s tree"), "one\nother");
}

#[test]
fn committed_files_are_borrowed_until_they_are_copied() {
    let mut project = Project::new(COMMITTED);
    let before = project.tree();
    let (task, _) = project.run("rm -r src crlf");
    project.undo_whole(task);
    assert_eq!(project.tree(), before);

    let mut project = Project::new(COMMITTED);
    let (_, summary) = project.run("rm -rf .git src");
    assert_eq!(summary.not_kept, [".git", "src/a"].map(|path| (path.into(), "not yet copied")));

    let mut project = Project::new(COMMITTED);
    let before = project.tree();
    project.copy_all();
    let (task, _) = project.run("rm -rf .git src");
    project.undo_whole(task);
    assert_eq!(project.tree(), before);
}

#[test]
fn a_new_repository_goes_unless_the_owner_has_used_it() {
    let mut project = Project::new("echo one >a");
    let (task, _) = project.run("git init -q");
    let undo = project.undo_whole(task);
    assert_eq!(project.sh("ls -A"), "a");
    let redo = project.undo_whole(undo);
    project.sh("git add a; git commit -qm owners");
    assert_eq!(names(&project.undo(redo).1.conflicts), [".git"]);
    assert_eq!(project.sh("git log --format=%s"), "owners");
}

#[test]
fn packed_branches_come_back_and_a_later_gc_is_no_conflict() {
    let mut project = Project::new(COMMITTED);
    project.sh("git branch packed; git pack-refs --all; git branch loose");
    let before = project.sh(POSITION);
    let (task, _) = project.run("git branch -qD packed loose");
    project.undo_whole(task);
    assert_eq!(project.sh(POSITION), before);

    let (task, _) = project.run("echo two >src/a; git commit -qam two");
    project.sh("git gc -q");
    project.undo_whole(task);
    assert_eq!(project.sh(POSITION), before);

    assert_eq!(names(&project.run("git gc -q").1.changed), [""; 0]);
    let (_, summary) = project.run("git branch new; git branch -qD packed; git pack-refs --all");
    assert_eq!(summary.not_kept, [(".git".into(), "git packed its branches meanwhile")]);
}

#[test]
fn a_repository_that_is_emptied_comes_back_whole_or_is_named() {
    for script in ["find .git -mindepth 1 ! -name config -delete", "rm -rf .git/objects"] {
        assert_eq!(Project::new(COMMITTED).run(script).1.not_kept, [(".git".into(), "not yet copied")]);
        let mut project = Project::new(COMMITTED);
        let before = project.tree();
        project.copy_all();
        let (task, _) = project.run(script);
        project.undo_whole(task);
        assert_eq!(project.tree(), before, "{script}");
    }
}
