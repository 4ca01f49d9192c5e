//! The size of what comes back: a task's stored output, and each result.

use anyhow::{Context, Result, ensure};
use longarm_testkit::{
    git::git,
    harness::{text, with},
};
use serde_json::{Value, json};

use super::{
    MB,
    rig::{Rig, WORK, completed},
    up_to,
};

const OUTPUT: usize = 32 * MB;

/// What the scripted agent's `flood` says.
fn flood(bytes: usize) -> String {
    let mut lines: String = (0..bytes.div_ceil(64)).map(|line| format!("{line:063}\n")).collect();
    lines.truncate(bytes);
    lines
}

pub async fn turn_output(rig: &mut Rig) -> Result<()> {
    let turn = async |rig: &Rig, size| rig.turn(json!({ "message": format!("[[flood {size}]]") })).await;
    stored(rig, &[&up_to(OUTPUT)[..], &[OUTPUT + 1]].concat(), turn).await
}

pub async fn command_output(rig: &mut Rig) -> Result<()> {
    rig.allow("full").await;
    rig.device.write("flood", flood(2 * OUTPUT));
    let command = async |rig: &Rig, size| {
        rig.in_workspace("shell_run", json!({ "command": format!("head -c {size} flood") })).await
    };
    stored(rig, &[OUTPUT / 100, OUTPUT / 10, 2 * OUTPUT], command).await
}

async fn stored(rig: &mut Rig, sizes: &[usize], run: impl AsyncFn(&Rig, usize) -> Value) -> Result<()> {
    for &size in sizes {
        rig.restart().await;
        let task = rig.timed(&format!("{size} bytes"), WORK, run(rig, size)).await?;
        completed(&task)?;
        let what = if size > OUTPUT {
            "  paged out: its start, a marked gap and its end"
        } else {
            "  paged out whole"
        };
        // The limit on calls sets the pace.
        let output = rig.timed(what, 3 * WORK, rig.output(task)).await?;
        let whole = flood(size);
        if size > OUTPUT {
            let gap = format!("\n[{} bytes left out here: the output was over the limit]\n", size - OUTPUT);
            let (start, end) = output.split_once(&gap).context("the gap is not marked")?;
            ensure!(whole.starts_with(start) && whole.ends_with(end), "the start or the end is wrong");
            ensure!(start.len() + end.len() == OUTPUT && !end.is_empty(), "too little was kept");
        } else {
            ensure!(output == whole, "the output is not whole");
        }
    }
    Ok(())
}

/// The client refuses any result of 30,000 characters, so it is enough to see that the pages add up.
pub async fn result_size(rig: &mut Rig) -> Result<()> {
    git(&rig.device.folder, "init -q");
    for lines in [1_000, 10_000] {
        // The characters that JSON swells most.
        let content: String =
            (0..lines).map(|line| format!("{line:05} \"\\\t\u{1}é€\u{1F980}\"\"\\\\\n")).collect();
        rig.device.write("file", &content);
        let joined = |pages: &[Value], field| pages.iter().map(|page| text(&page[field])).collect::<String>();

        let read = pages(rig, lines, "file_read", json!({ "path": "file" })).await?;
        ensure!(joined(&read, "content") == content, "file_read's pages are not the file");

        let found = pages(rig, lines, "file_search", json!({ "pattern": "é" })).await?;
        let found = found.iter().flat_map(|page| page["matches"].as_array()).flatten();
        ensure!(
            found.map(|found| found["line"].as_u64()).eq((1..=lines).map(Some)),
            "file_search missed lines"
        );

        let diff = joined(&pages(rig, lines, "git_review", json!({})).await?, "diff");
        let added: String = content.split_inclusive('\n').flat_map(|line| ["+", line]).collect();
        ensure!(diff.ends_with(&added), "git_review's pages are not the diff");

        rig.restart().await;
        let echo = async { rig.output(rig.turn(json!({ "message": content })).await).await };
        let echo = rig.timed(&format!("{lines} lines through task_status"), WORK, echo).await?;
        ensure!(echo == content, "task_status's pages are not the output");
    }
    Ok(())
}

async fn pages(rig: &mut Rig, lines: u64, tool: &str, arguments: Value) -> Result<Vec<Value>> {
    rig.restart().await;
    let all = async {
        let mut pages = vec![rig.in_workspace(tool, arguments.clone()).await];
        while let Some(cursor) = pages.last().and_then(|page| page["cursor"].as_str()) {
            pages.push(rig.in_workspace(tool, with(&arguments, json!({ "cursor": cursor }))).await);
        }
        pages
    };
    rig.timed(&format!("{lines} lines through {tool}"), WORK, all).await
}
