use std::fs;

use longarm_testkit::harness::{Device, Gateway, Stack, text, until};
use serde_json::{Value, json};

use super::{
    network::{CURL, server},
    outside,
};
use crate::rig::{isolated, tool};

pub async fn sandboxed_stack() -> Stack {
    sandboxed_stack_with(&[]).await
}

async fn sandboxed_stack_with(variables: &[(&str, &str)]) -> Stack {
    let gateway = Gateway::start(&[]).await;
    let mut device = Device::pair(&gateway, "Home PC").await;
    device.flags.retain(|flag| *flag != "--no-sandbox");
    let [rust, python] = ["rust/bin", "python/bin"].map(|folder| tool(folder).display().to_string());
    device.home.env.push(("PATH".into(), format!("{rust}:{python}:{}", std::env::var("PATH").unwrap())));
    device.home.env.extend(variables.iter().map(|&(name, value)| (name.into(), value.into())));
    Stack::around(gateway, device).await
}

pub async fn run(stack: &Stack, command: &str) -> Value {
    stack.call("shell_run", json!({ "command": command, "wait_seconds": 50 })).await
}

#[test]
fn cargo_npm_and_pytest_work_unasked() {
    isolated(async {
        let stack = sandboxed_stack().await;
        outside(&stack.device.folder, "git init -q");
        let files = [
            ("Cargo.toml", "[package]\nname = 'sum'\nedition = '2024'"),
            ("src/lib.rs", "#[test] fn serves() { std::net::TcpListener::bind(\"localhost:0\").unwrap(); }"),
            ("package.json", r#"{ "scripts": { "test": "node --test --test-reporter=tap" } }"#),
            ("sum.test.js", "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2))"),
            ("test_sum.py", "def test_writes(tmp_path):\n    assert (tmp_path / 'a').write_text('b') == 1"),
        ];
        files.iter().for_each(|(name, content)| stack.device.write(name, content));
        for (command, passed) in
            [("cargo test", "1 passed"), ("npm test", "# pass 1"), ("pytest", "1 passed")]
        {
            let ended = run(&stack, command).await;
            assert_eq!((&ended["exit_code"], &ended["sandboxed"]), (&json!(0), &json!(true)), "{ended}");
            assert!(
                text(&ended["output"]).contains(passed) && ended["hosts_not_approved"].is_null(),
                "{ended}"
            );
        }
    });
}

#[test]
fn the_home_folder_the_state_and_loopback_are_out_of_reach_until_a_person_agrees() {
    isolated(async {
        let (stack, address) = (sandboxed_stack().await, server().await);
        fs::write(stack.device.home.path().join("diary"), "private").unwrap();
        let state = stack.device.home.state().join("device/config.toml");
        for line in ["cat ~/diary".into(), format!("cat {}", state.display()), format!("curl -s {address}")] {
            assert!(run(&stack, &line).await["exit_code"].as_i64().unwrap() > 0, "{line}");
            let task = stack.call("shell_run", json!({ "command": line, "unsandboxed": true })).await;
            let ended = stack.client.decide(&task, "allow").await;
            assert_eq!((&ended["exit_code"], &ended["sandboxed"]), (&json!(0), &json!(false)), "{ended}");
        }

        let fetch = format!("{CURL} {address}");
        let asking = run(&stack, &fetch).await;
        assert_eq!(asking["approval"]["summary"], format!("Connect to {address}"));
        assert_eq!(stack.client.decide(&asking, "deny").await["hosts_not_approved"], json!([address]));
        let allowed = stack.client.decide(&run(&stack, &fetch).await, "allow_always").await;
        assert!(
            allowed["output"] == "GET / HTTP/1.1\n" && allowed["hosts_not_approved"].is_null(),
            "{allowed}"
        );
        assert_eq!(run(&stack, &format!("{fetch}/again")).await["output"], "GET /again HTTP/1.1\n");
    });
}

#[test]
fn a_folder_allowed_for_reading_stays_read_only_inside_another() {
    isolated(async {
        let stack = sandboxed_stack().await;
        stack.device.write("archive/old", "kept");
        stack.device.home.run(&["device", "allow", "project/archive", "--access", "read"]).await;
        run(&stack, "echo new >archive/old; rm -rf archive; echo new >other").await;
        assert_eq!([stack.device.lines("archive/old"), stack.device.lines("other")], [["kept"], ["new"]]);
    });
}

#[test]
fn a_killed_daemon_leaves_no_process_and_the_next_one_no_litter() {
    isolated(async {
        let mut stack = sandboxed_stack().await;
        let folder = stack.device.folder.clone();
        let listing = "find . | sort; cat .git/info/exclude";
        let before = outside(&folder, &format!("git init -q; touch lock; {listing}"));
        let is_locked = || fs::File::open(folder.join("lock")).unwrap().try_lock().is_err();
        let command = "(setsid flock lock sleep 300 &); sleep 300";
        stack.call("shell_run", json!({ "command": command, "wait_seconds": 0 })).await;
        until("the grandchild runs", async || is_locked()).await;
        stack.take_device_offline().await;
        until("the grandchild is gone", async || !is_locked()).await;
        assert_eq!(outside(&folder, "git status --short"), "?? lock\n");
        stack.bring_device_online().await;
        assert_eq!(outside(&folder, listing), before);
    });
}

#[test]
fn an_approved_connection_goes_through_the_computers_own_proxy() {
    isolated(async {
        let outer = format!("http://{}", server().await);
        let stack = sandboxed_stack_with(&[("HTTP_PROXY", &outer), ("NO_PROXY", "127.0.0.1")]).await;
        let asking = run(&stack, "curl -s http://packages.test/index").await;
        assert_eq!(asking["approval"]["summary"], "Connect to packages.test");
        assert_eq!(
            stack.client.decide(&asking, "allow").await["output"],
            "GET http://packages.test/index HTTP/1.1\n"
        );
    });
}
