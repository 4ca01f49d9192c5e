//! Commands in the sandbox beside the same ones at `full`, in two copies of one repository.

use std::time::Instant;

use anyhow::ensure;
use longarm_testkit::{git::git, harness::with};
use serde_json::json;

use crate::{
    calls::{COMPLETED, instant_stack},
    compare::Turns,
    files::write_tree,
    load::Work,
};

const COMMANDS: [(&str, &[usize]); 3] =
    [("true", &[1, 64]), ("git status", &[1]), ("echo line >>d0/e0/f0.rs; git commit -qam next", &[1])];

#[derive(clap::Args)]
pub struct Sandbox {
    /// The size of the repository
    #[arg(long, default_value_t = 1_000)]
    files: usize,
    #[command(flatten)]
    turns: Turns,
}

impl Sandbox {
    pub async fn run(self) -> anyhow::Result<()> {
        let stack = instant_stack(&[]).await;
        let workspaces = [stack.other_workspace("ask").await, json!({ "workspace_id": stack.workspace_id })];
        write_tree(&stack.device, self.files);
        stack
            .device
            .write("../.gitconfig", "[user]\nname = Bench\nemail = bench@example.com\n[gc]\nauto = 0\n");
        for step in ["init -q", "add -A", "-c gc.auto=0 commit -qm first", "gc -q", "clone -q . ../other"] {
            git(&stack.device.folder, step);
        }
        for (workspace, place) in workspaces.iter().zip(["in the sandbox", "at full"]) {
            let start = Instant::now();
            let first = stack.client.call("shell_run", with(workspace, json!({ "command": "true" }))).await;
            ensure!(first["exit_code"] == 0 && first["sandboxed"] == (place != "at full"), "{first}");
            println!("The first command {place} takes {:.2?}", start.elapsed());
        }
        for (command, all_connections) in COMMANDS {
            let [sandboxed, free] = workspaces.each_ref().map(|workspace| {
                let arguments = with(workspace, json!({ "command": command, "retry_token": "{uuid}" }));
                Work::ours(
                    &stack.client,
                    Some("shell_run"),
                    vec![arguments],
                    &[COMPLETED, r#""exit_code":0"#],
                )
            });
            for &connections in all_connections {
                println!(
                    "{command:<46} {connections:>2}  {}",
                    self.turns.take([&sandboxed, &free], connections).await?
                );
            }
        }
        Ok(())
    }
}
