//! A search of a large tree beside `rg`, and the memory that reading part of a huge file takes.

use std::{
    fs::File,
    io::{BufWriter, Write},
    time::Instant,
};

use anyhow::{Context, ensure};
use longarm_testkit::harness::{Device, Stack, text};
use serde_json::json;
use tokio::process::Command;

use crate::{processes::megabytes, times::median_ms};

const LINES: u64 = (1 << 30) / 64;

#[derive(clap::Args)]
pub struct Files {
    /// The size of the tree
    #[arg(long, default_value_t = 50_000)]
    files: usize,
    /// How many times each search is timed
    #[arg(long, default_value_t = 11)]
    runs: usize,
}

impl Files {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut stack = Stack::start().await;
        // First, since a process's peak never goes down.
        read_huge_file(&mut stack).await?;
        self.search(&stack).await
    }

    async fn search(&self, stack: &Stack) -> anyhow::Result<()> {
        write_tree(&stack.device, self.files);
        longarm_testkit::git::git(&stack.device.folder, "init -q");

        for pattern in ["rare_needle", r"(?i)fn \w+_NEEDLE\("] {
            let (mut ours, mut theirs) = (Vec::new(), Vec::new());
            for _ in 0..self.runs.max(1) {
                let start = Instant::now();
                let found = stack.call("file_search", json!({ "pattern": pattern })).await;
                ours.push(start.elapsed());

                let (mut rg, start) = (Command::new("rg"), Instant::now());
                let rg =
                    rg.args(["--no-config", "-n", pattern, "."]).current_dir(&stack.device.folder).output();
                let lines =
                    rg.await.context("install ripgrep")?.stdout.iter().filter(|&&byte| byte == b'\n').count();
                theirs.push(start.elapsed());
                ensure!(
                    found["matches"].as_array().map(Vec::len) == Some(lines),
                    "rg found {lines}: {found}"
                );
            }
            let (ours, theirs) = (median_ms(ours), median_ms(theirs));
            println!(
                "Searching {} files for {pattern} takes {ours:.1} ms through the gateway, and rg {theirs:.1} ms: {:.2} times",
                self.files,
                ours / theirs
            );
        }
        Ok(())
    }
}

/// Source files of 2 KB that all differ, twenty to a folder.
pub fn write_tree(device: &Device, files: usize) {
    let filler: String =
        (0..60).map(|line| format!("    let value_{line} = compute(input, {line});\n")).collect();
    for file in 0..files {
        let needle = if file % 1_000 == 999 { "fn rare_needle() {}\n" } else { "" };
        device.write(
            &format!("d{}/e{}/f{file}.rs", file / 500, file / 20 % 25),
            format!("// {file}\n{filler}{needle}"),
        );
    }
    device.write(".gitignore", "*.log\n/target\nnode_modules/\n");
}

async fn read_huge_file(stack: &mut Stack) -> anyhow::Result<()> {
    let (path, daemon) = (stack.device.folder.join("huge.log"), stack.device.daemon().id());
    let mut file = BufWriter::with_capacity(1 << 20, File::create(&path)?);
    (1..=LINES).try_for_each(|line| writeln!(file, "{line:063}"))?;
    file.flush()?;

    let before = megabytes(daemon, "VmRSS");
    for first in [1, LINES - 99] {
        let start = Instant::now();
        let read = stack
            .call("file_read", json!({ "path": "huge.log", "start_line": first, "line_count": 100 }))
            .await;
        let (took, peak) = (start.elapsed(), megabytes(daemon, "VmHWM"));
        let expected: String = (first..first + 100).map(|line| format!("{line:063}\n")).collect();
        ensure!(text(&read["content"]) == expected, "the wrong lines came back");
        println!(
            "100 lines from line {first} of a 1 GB file take {took:.1?}; the daemon peaks at {peak:.1} MB, {:.1} MB over idle",
            peak - before
        );
    }
    Ok(std::fs::remove_file(path)?)
}
