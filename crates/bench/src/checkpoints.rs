//! What checkpoints cost a task in a large tree, beside git's own snapshot of that tree.

use std::time::{Duration, Instant};

use anyhow::ensure;
use longarm_testkit::{git::git, harness::Stack};
use serde_json::{Value, json};

use crate::{files::write_tree, times::median_ms};

#[derive(clap::Args)]
pub struct Checkpoints {
    /// The size of the tree
    #[arg(long, default_value_t = 50_000)]
    files: usize,
    #[arg(long, default_value_t = 21)]
    runs: usize,
}

impl Checkpoints {
    pub async fn run(self) -> anyhow::Result<()> {
        let mut stack = Stack::unasking().await;
        stack.take_device_offline().await;
        write_tree(&stack.device, self.files);
        let plain = first_task(&mut stack).await?;
        println!("The first task in a plain folder of {} files takes {plain:.2?}", self.files);

        stack.take_device_offline().await;
        for step in ["init -q", "add -A", "-c gc.auto=0 commit -qm first", "gc -q"] {
            git(&stack.device.folder, step);
        }
        (0..self.files / 100)
            .for_each(|file| stack.device.write(&format!("new/{file}.rs"), file.to_string()));
        println!("In a repository that is 99% committed it takes {:.2?}", first_task(&mut stack).await?);

        let (mut ours, mut undos, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
        for _ in 0..self.runs.max(1) {
            let (took, task) = change_a_line(&stack).await?;
            ours.push(took);
            let start = Instant::now();
            let undone = stack.call("workspace_undo", json!({ "task_id": task["task_id"] })).await;
            undos.push(start.elapsed());
            ensure!(undone["restored"] == task["changed_files"], "{undone}");
        }
        for run in 0..self.runs.max(1) {
            stack.device.write("d0/e0/f0.rs", run.to_string());
            let start = Instant::now();
            for step in ["add -A", "write-tree"] {
                git(&stack.device.folder, step);
            }
            theirs.push(start.elapsed());
        }
        let [ours, undo, theirs] = [ours, undos, theirs].map(median_ms);
        println!(
            "A whole command that changes one line takes {ours:.1} ms through the gateway, and `git add -A; git write-tree` \
             {theirs:.1} ms: {:.3} times. Undoing it takes {undo:.1} ms",
            ours / theirs
        );
        Ok(())
    }
}

/// From the start of a daemon that has never seen the folder.
async fn first_task(stack: &mut Stack) -> anyhow::Result<Duration> {
    let _ = std::fs::remove_dir_all(stack.device.home.state().join("device/checkpoints"));
    let start = Instant::now();
    stack.bring_device_online().await;
    change_a_line(stack).await?;
    Ok(start.elapsed())
}

async fn change_a_line(stack: &Stack) -> anyhow::Result<(Duration, Value)> {
    let start = Instant::now();
    let task = stack.call("shell_run", json!({ "command": "echo line >>d0/e0/f0.rs" })).await;
    ensure!(task["changed_files"] == json!(["d0/e0/f0.rs"]), "{task}");
    Ok((start.elapsed(), task))
}
