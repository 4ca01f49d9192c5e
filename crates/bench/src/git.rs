//! `git_review` and `list_projects` through the gateway, beside the git commands that a person would run.

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use anyhow::ensure;
use longarm_testkit::{
    git::git,
    harness::{Stack, text},
};
use serde_json::{Value, json};

use crate::{calls::instant_stack, files::write_tree, times::median_ms};

const UNTRACKED: usize = 20_000;
const REPOSITORIES: usize = 100;

#[derive(clap::Args)]
pub struct Git {
    /// The sizes of the repositories that are reviewed
    #[arg(long, value_delimiter = ',', default_value = "1000,50000")]
    files: Vec<usize>,
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
}

impl Git {
    pub async fn run(self) -> anyhow::Result<()> {
        println!("{:<52} {:>9} {:>9} {:>6}", "", "ours, ms", "git, ms", "ratio");
        for &files in &self.files {
            self.review(files).await?;
        }
        self.list_projects().await
    }

    async fn review(&self, files: usize) -> anyhow::Result<()> {
        let stack = instant_stack(&[]).await;
        let folder = &stack.device.folder;
        write_tree(&stack.device, files);
        commit_all(folder).await;
        (0..10).for_each(|file| stack.device.write(&format!("d0/e0/f{file}.rs"), "changed\n"));
        let at_desk = || ["status", "diff"].into_iter().for_each(|command| drop(git(folder, command)));
        for untracked in [0, UNTRACKED] {
            (0..untracked)
                .for_each(|file| stack.device.write(&format!("d0/e{}/new{file}", file % 25), "new\n"));
            for level in ["ask", "full"] {
                stack.allow(level).await;
                let review = async || {
                    let review = stack.call("git_review", json!({})).await;
                    ensure!(review["files_changed"] == 10 + untracked, "{review}");
                    Ok(review)
                };
                let name = format!("git_review at {level}, {files} files, {untracked} untracked");
                let first = self.beside(&name, review, at_desk).await?;
                if first["more"] == true {
                    let later = async || {
                        let page = stack.call("git_review", json!({ "cursor": first["cursor"] })).await;
                        ensure!(text(&page["diff"]).contains("diff --git"), "{}", page["error"]);
                        Ok(page)
                    };
                    self.beside("  its second page", later, at_desk).await?;
                }
            }
        }
        Ok(())
    }

    async fn list_projects(&self) -> anyhow::Result<()> {
        let stack = instant_stack(&[]).await;
        let [first, all] = ["first", "all"].map(|name| stack.device.home.path().join(name));
        write_tree(&stack.device, 200);
        commit_all(&stack.device.folder).await;
        std::fs::rename(&stack.device.folder, &first)?;
        let tops: Vec<PathBuf> =
            (0..REPOSITORIES).map(|number| all.join(format!("{}/{number}", number % 10))).collect();
        tops.iter().for_each(|top| drop(git(&first, &format!("clone -q . {}", top.display()))));
        stack.device.home.run(&["device", "allow", "all"]).await;
        stack.device.home.run(&["device", "deny", "project"]).await;
        tokio::time::sleep(SETTLING).await;
        let at_desk = || tops.iter().for_each(|top| drop(git(top, "status")));
        at_desk();
        let name = format!("list_projects at ask, all pages of {REPOSITORIES} repositories");
        self.beside(&name, async || all_projects(&stack).await, at_desk).await.map(drop)
    }

    /// Takes turns, and prints the medians. Gives our last result.
    async fn beside(
        &self,
        name: &str,
        ours: impl AsyncFn() -> anyhow::Result<Value>,
        theirs: impl Fn(),
    ) -> anyhow::Result<Value> {
        let (mut times, mut result) = ([Vec::new(), Vec::new()], Value::Null);
        for _ in 0..self.runs {
            let start = Instant::now();
            result = ours().await?;
            let middle = Instant::now();
            theirs();
            times[0].push(middle - start);
            times[1].push(middle.elapsed());
        }
        let [ours, theirs] = times.map(median_ms);
        println!("{name:<52} {ours:>9.1} {theirs:>9.1} {:>6.2}", ours / theirs);
        Ok(result)
    }
}

/// Until then git reads each new file again at every look.
const SETTLING: Duration = Duration::from_millis(1_100);

async fn commit_all(folder: &Path) {
    tokio::time::sleep(SETTLING).await;
    for step in ["init -q", "add -A", "-c gc.auto=0 commit -qm first", "gc -q"] {
        git(folder, step);
    }
}

async fn all_projects(stack: &Stack) -> anyhow::Result<Value> {
    let (mut page, mut clean) = (json!({ "more": true }), 0);
    while page["more"] == true {
        page = stack.client.call("list_projects", json!({ "cursor": page["cursor"] })).await;
        clean +=
            page["projects"].as_array().into_iter().flatten().filter(|it| it["uncommitted"] == 0).count();
    }
    ensure!(clean == REPOSITORIES, "{page}");
    Ok(page)
}
