//! The user's own git, for setting up repositories and for checking what Longarm did to them.

use std::{path::Path, process::Command};

/// Runs git with `args`, which spaces separate, and returns what it printed.
#[track_caller]
pub fn git(folder: impl AsRef<Path>, args: &str) -> String {
    let output = Command::new("git")
        .args(["-c", "user.name=Tester", "-c", "user.email=tester@example.com"])
        .args(args.split(' '))
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "git {args}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim_end().to_owned()
}

/// Commits a folder's files on `main`, and pushes that to a new `origin.git` beside it.
pub fn publish_project(folder: &Path) {
    let steps = "init -q --bare ../origin.git,init -qb main,add .,commit -qm first,\
        remote add origin ../origin.git,push -q origin main";
    for args in steps.split(',') {
        git(folder, args);
    }
}
