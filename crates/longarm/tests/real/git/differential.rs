//! Seeded changes to two copies of a repository. `git_publish` commits one, and the owner's git the other.

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use serde_json::json;

use super::hook;
use crate::rig::{desk::Desk, isolated, seeds};

const COMMITS: usize = 15;

const ORIGIN: &str = "
    git init -q ~/library; git -C ~/library commit -qm library --allow-empty
    git init -q ~/origin; cd ~/origin; mkdir src docs; echo 1 | tee a.txt src/b.txt docs/c.md
    echo build/ >.gitignore; git add .; git commit -qm first";

const FILES: [&str; 12] = [
    "a.txt",
    "src/b.txt",
    "docs/c.md",
    "src",
    "a.txt/inner",
    "new file.txt",
    "src/é.bin",
    "app.ini",
    "build/out",
    "-dash",
    "src/*",
    "notes.tmp",
];

/// `$f` is a file, and `$n` a new number.
const CHANGES: &str = r#"
    mkdir -p -- "$(dirname -- "$f")"; echo $n hunter2 >>"$f"
    mkdir -p -- "$(dirname -- "$f")"; printf '%s  \r\n' $n >"$f"
    rm -rf -- "$f"; echo $n >"$f"
    rm -f -- "$(dirname -- "$f")"; mkdir -p -- "$(dirname -- "$f")"; echo $n >"$f"
    rm -rf -- "$f"
    chmod +x -- "$f"
    touch -- "$f"
    ln -sfn a$n -- "$f"
    mv -- "$f" moved$n
    printf 'caf\351' >$(printf 'name\351')
    echo $n >staged$n; git add staged$n
    echo $n >gone$n; git add gone$n; rm gone$n
    echo $n >intended$n; git add -N intended$n
    mkdir -p build; echo $n >build/forced$n; git add -f build/forced$n
    git mv -- "$f" renamed$n
    git rm -rq --cached -- "$f"
    echo "$f" >>.gitignore
    echo "$f" >>.git/info/exclude
    echo '*.txt text eol=crlf' >>.gitattributes
    echo KEY=$n >.env
    git -c protocol.file.allow=always submodule add -q ~/library library
    git -C library commit -qm $n --allow-empty
    git sparse-checkout set src
    git sparse-checkout disable"#;

/// `in_each` runs in both copies.
async fn compare(settings: &str, in_each: &str) {
    let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "1700000000 +0000"));
    let mut desk = Desk::with_variables(&dates).await;
    desk.owner(&format!("{ORIGIN}; mkdir -p ~/.config/git; cd; {settings}"));
    let changes = Vec::from_iter(CHANGES.trim().lines().map(str::trim));
    for seed in seeds() {
        let mut random = StdRng::seed_from_u64(seed << 16 | settings.len() as u64);
        let twin = desk.home.join(format!("twins/{seed}"));
        desk.owner(&format!("cd; for copy in twins project; do (git clone -q origin $copy/{seed}; cd $copy/{seed}; {in_each}); done"));
        desk.open(&format!("project/{seed}")).await;
        let in_both =
            |line: &str| [&twin, &desk.folder].into_iter().for_each(|copy| drop(desk.terminal(copy, line)));
        let mut history = String::new();
        for commit in 0..COMMITS {
            for step in 0..random.random_range(1..6) {
                let [file, change] = [&FILES[..], &changes].map(|all| *all.choose(&mut random).unwrap());
                let line = format!("f='{file}' n={commit}{step}; {change}");
                in_both(&line);
                history += &format!("{line}\n");
            }
            let at_desk = desk.terminal(&twin, "git add -A; git reset -q -- .env; git commit -m Change");
            let published = desk.stack.call("git_publish", json!({ "message": "Change" })).await;
            let [ours, theirs] = [&desk.folder, &twin].map(|copy| {
                String::from_utf8(
                    desk.terminal(copy, "git ls-tree -r HEAD; git log -1 --format='%H %an %ae %B'").stdout,
                )
                .unwrap()
            });
            assert!(ours == theirs, "seed {seed}:\n{history}\n{published}\n{ours}\n{at_desk:?}\n{theirs}");
            // A staged version that the commit lacks is kept on purpose.
            in_both("git reset -q");
            history += "published\n";
        }
    }
}

#[test]
fn with_gits_defaults() {
    isolated(compare("", ":"));
}

#[test]
fn with_global_ignores_attributes_and_lfs() {
    isolated(compare(
        "echo '*.tmp' >.config/git/ignore; echo '*.bin filter=lfs -text' >.config/git/attributes
        git lfs install --skip-repo; git config --global core.autocrlf input",
        ":",
    ));
}

#[test]
fn with_the_repositorys_own_filter_hooks_and_identity() {
    let formats = hook(
        "pre-commit",
        r#"if test -f a.txt && test ! -L a.txt; then sed -i "s/ *$//" a.txt; git add -f --sparse a.txt; fi"#,
    );
    let signs = hook("commit-msg", r#"printf "\nSigned\n" >>"$1""#);
    isolated(compare(
        "printf '[user]\nemail = work@example.com\n' >work.inc; git config --global includeIf.gitdir:~/.path work.inc",
        &format!(
            "git config filter.redact.clean 'sed s/hunter2/X/'; echo '*.ini filter=redact' >.git/info/attributes
            git config user.name Colleague; git config core.fileMode false; {formats}; {signs}"
        ),
    ));
}

#[test]
fn with_settings_for_large_repositories() {
    isolated(compare(
        "git config --global feature.manyFiles true; git config --global core.splitIndex true; echo '*.md' >ignored
        git config --global core.excludesFile ~/ignored; git config --global index.sparse true
        git config --global status.showUntrackedFiles no; git config --global diff.ignoreSubmodules dirty",
        ":",
    ));
}
