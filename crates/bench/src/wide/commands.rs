//! Commands, their input and approval, folder listings, and local MCP servers.

use longarm_testkit::{
    harness::{Stack, text},
    mcp_server,
};
use serde_json::json;

use super::table::{RUNS, Table};

pub async fn time(table: &mut Table) {
    let stack = Stack::start().await;
    mcp_server::add(&stack.device, &["--trusted"]).await;
    approvals(&stack, table).await;
    stack.allow("full").await;
    typing(&stack, table).await;
    for (is_large, lines, entries, tools) in [(false, 1, 1, 1), (true, 500_000, 10_000, 1_000)] {
        table.is_large = is_large;
        let output: String = (1..=lines).map(|line| format!("{line}\n")).collect();
        printing(&stack, table, &output).await;
        listing(&stack, table, entries).await;
        local_server(&stack, table, tools, &output).await;
    }
}

/// Without a sandbox, each command at the level `ask` needs one. The time includes the command's run.
async fn approvals(stack: &Stack, table: &mut Table) {
    for _ in 0..RUNS {
        let asked = stack.call("shell_run", json!({ "command": "true" })).await;
        let allow = json!({
            "task_id": asked["task_id"], "approval_id": asked["approval"]["approval_id"], "decision": "allow",
        });
        table.call(stack, "task_approve", allow, json!({ "exit_code": 0 })).await;
    }
}

/// The answer to a line is over when the command falls silent, or when it ends.
async fn typing(stack: &Stack, table: &mut Table) {
    for _ in 0..RUNS {
        let start = json!({ "command": "read a; echo got $a; read a; echo got $a", "interactive": true, "wait_seconds": 0 });
        let command = stack.call("shell_run", start).await;
        stack.client.wait_for(&command, "running").await;
        for name in ["task_input", "task_input (the command ends)"] {
            let input = json!({ "task_id": command["task_id"], "text": "this" });
            let typed = table.call(stack, name, input, json!({})).await;
            assert!(text(&typed["output"]).contains("got this"), "{typed}");
        }
    }
}

async fn printing(stack: &Stack, table: &mut Table, output: &str) {
    stack.device.write("output", output);
    for _ in 0..RUNS {
        let ran = table
            .call_here(stack, "shell_run", json!({ "command": "cat output" }), json!({ "exit_code": 0 }))
            .await;
        let read = table.time("task_status (every page)", stack.client.finish(&ran)).await;
        assert!(read["output"] == output, "the output came back changed");
    }
}

async fn listing(stack: &Stack, table: &mut Table, entries: usize) {
    (0..entries).for_each(|entry| stack.device.write(&format!("folder/{entry}"), ""));
    for _ in 0..RUNS {
        table
            .call_here(
                stack,
                "file_read (folder)",
                json!({ "path": "folder" }),
                json!({ "total_entries": entries }),
            )
            .await;
    }
}

async fn local_server(stack: &Stack, table: &mut Table, tools: usize, output: &str) {
    mcp_server::offer(&stack.device, (0..tools).map(|tool| format!("tool{tool}")));
    mcp_server::answer(&stack.device, json!({ "content": [{ "type": "text", "text": output }] }));
    for _ in 0..RUNS {
        let listed = table.call(stack, "mcp_list_tools", json!({}), json!({})).await;
        assert_eq!(listed["servers"][0]["tools"][0]["name"], "tool0", "{listed}");
        let called = table
            .call(stack, "mcp_call_tool", json!({ "server": "local", "tool": "tool0" }), json!({}))
            .await;
        assert!(stack.client.finish(&called).await["output"] == output, "the result came back changed");
    }
}
