//! Seeded runs of everyday commands, in one copy of a repository at the desk and in another inside. After each command
//! the two must be equal.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use crate::rig::desk::Desk;
use crate::rig::{isolated, seeds};

const STEPS: usize = 60;

/// Equal dates give equal commits.
const DATES: [(&str, &str); 2] =
    [("GIT_AUTHOR_DATE", "1700000000 +0000"), ("GIT_COMMITTER_DATE", "1700000000 +0000")];

const ORIGIN: &str = r"
    git init -q ~/library; git -C ~/library commit -qm library --allow-empty
    git init -q ~/origin; cd ~/origin; mkdir .claude src docs; echo 1 | tee a.txt src/b.txt docs/c.md .claude/settings.json
    echo build/ >.gitignore; git add .; git commit -qm first; git tag -am one v1
    git switch -qc feat; echo 2 | tee a.txt .claude/settings.json lefthook.yml; git add .; git commit -qm feature
    git switch -q main; echo 3 >src/b.txt; git commit -qam second";

const FILES: [&str; 8] =
    ["a.txt", "src/b.txt", "docs/c.md", "new file.txt", "src/é.bin", ".env", "build/out", "run.sh"];
const BRANCHES: [&str; 5] = ["main", "feat", "fix", "topic/x", "origin/feat"];

/// `$f` is a file, `$b` a branch and `$n` the step's number.
const COMMANDS: &str = r#"
    mkdir -p "$(dirname "$f")"; echo $n >>"$f"
    mkdir -p "$(dirname "$f")"; printf '%s\r\n' $n >"$f"; git add -A
    echo $n >a.txt; git commit -qam $n
    echo $n >$n.txt; git add -A; git commit -qm $n
    rm "$f"
    chmod +x "$f"
    ln -s "$f" link$n
    cp -rL src src$n
    git add -A
    git add -N .
    git commit -qm $n
    git commit -q --amend -m $n
    git mv "$f" moved$n
    git rm -q --cached "$f"
    git restore "$f"
    git restore --staged .
    git switch $b
    git switch -c $b
    git checkout -q --detach $b
    git branch -D $b
    git branch -m renamed$n
    git branch -u origin/main
    git merge --no-edit $b
    git merge --squash $b
    git merge --abort
    git rebase $b
    git add -A; GIT_EDITOR=true git rebase --continue
    git rebase --abort
    git cherry-pick $b
    git cherry-pick --abort
    git revert --no-edit HEAD
    git reset -q --hard HEAD~
    git reset -q --hard $b
    git reset -q --soft HEAD~
    git reset -q --hard HEAD@{1}
    git stash -q
    git stash -qu
    git stash pop -q
    git stash drop -q
    git clean -fdq
    git tag -am $n v$n
    git tag -d v1
    git notes add -m $n
    git fetch -q --prune
    git pull -q --no-edit
    git gc -q
    git pack-refs --all
    git bisect start HEAD HEAD~2
    git bisect reset
    git sparse-checkout set src
    git sparse-checkout disable
    git worktree add -q build/tree$n && git -C build/tree$n commit -qm $n --allow-empty
    git -c protocol.file.allow=always submodule add -q ~/library library && git commit -qm $n
    git -C library commit -qm $n --allow-empty
    git diff --quiet HEAD
    grep -Rq 1 src"#;

const STATE: &str = r#"
    find . -name .git -prune -o -printf '%p %y %m %l\n' | sort
    find . -name .git -prune -o -type f -print0 | sort -z | xargs -0 cksum
    git for-each-ref; git ls-files --stage -t; git status --porcelain=v2 --branch; git stash list; git reflog
    git config --local --list | sort; git submodule status; git worktree list --porcelain | grep -v ^worktree
    ls .git | grep -E '^(MERGE|CHERRY_PICK|REVERT)_HEAD|^rebase-|^BISECT_START'"#;

async fn compare(settings: &str) {
    let mut desk = Desk::with_variables(&DATES).await;
    desk.owner(&format!("{ORIGIN}; mkdir -p ~/.config/git; cd; {settings}"));
    desk.device("allow project --readable origin --readable library").await;
    let commands = Vec::from_iter(COMMANDS.trim().lines().map(str::trim));
    for seed in seeds() {
        let mut random = StdRng::seed_from_u64(seed << 16 | settings.len() as u64);
        let twin = desk.home.join(format!("twins/{seed}"));
        desk.owner(&format!("cd; git clone -q origin twins/{seed}; git clone -q origin project/{seed}"));
        desk.open(&format!("project/{seed}")).await;
        let mut history = String::new();
        for step in 0..STEPS {
            let [file, branch, command] =
                [&FILES[..], &BRANCHES, &commands].map(|all| *all.choose(&mut random).unwrap());
            let (line, is_owners) =
                (format!("f='{file}' b={branch} n={step}; {command}"), random.random_ratio(1, 5));
            let expected = desk.terminal(&twin, &line).status.code();
            let (exit_code, said) = if is_owners {
                (desk.terminal(&desk.folder, &line).status.code(), "at the desk".into())
            } else {
                let ended = desk.run(&line).await;
                (
                    ended["exit_code"].as_i64().map(|code| code as i32),
                    format!("{} {}", ended["output"], ended["next"]),
                )
            };
            history += &format!("{line}\n    {said}\n");
            let [state, twins] =
                [&desk.folder, &twin].map(|it| String::from_utf8(desk.terminal(it, STATE).stdout).unwrap());
            let only_in = |one: &str, other: &str| {
                Vec::from_iter(one.lines().filter(|it| !other.lines().any(|line| line == *it))).join("\n")
            };
            assert!(
                exit_code == expected && state == twins,
                "seed {seed}:\n{history}\ninside, {exit_code:?}:\n{}\n\nat the desk, {expected:?}:\n{}",
                only_in(&state, &twins),
                only_in(&twins, &state)
            );
        }
        desk.owner("git fsck --no-dangling");
    }
}

#[test]
fn with_gits_defaults() {
    isolated(compare(""));
}

#[test]
fn with_global_ignores_attributes_and_lfs() {
    isolated(compare(
        "echo .env >.config/git/ignore; echo '*.bin filter=lfs -text' >.config/git/attributes; git lfs install --skip-repo
        git config --global core.autocrlf input",
    ));
}

#[test]
fn with_a_work_address_hooks_and_rebasing_habits() {
    isolated(compare(
        r#"printf '[user]\nemail = work@example.com\n[pull]\nrebase\n[rebase]\nautoStash\n[rerere]\nenabled\n' >work.inc
        git config --global includeIf.gitdir:~/.path work.inc; git config --global merge.conflictStyle zdiff3
        mkdir hooks; printf '#!/bin/sh\necho Signed >>"$1"\n' >hooks/commit-msg; chmod +x hooks/*
        git config --global core.hooksPath ~/hooks"#,
    ));
}

#[test]
fn with_settings_for_large_repositories() {
    isolated(compare(
        "git config --global feature.manyFiles true; git config --global core.splitIndex true; echo '*.md' >ignored
        git config --global core.excludesFile ~/ignored; git config --global fetch.writeCommitGraph true",
    ));
}
