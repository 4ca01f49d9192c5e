//! A sandbox's own failure is never its command's, and nothing of it outlives the daemon.

use std::fs;

use longarm_testkit::harness::{code, free_port, text, until};
use serde_json::json;

use crate::rig::desk::Desk;
use crate::rig::isolated;

#[test]
fn commands_run_after_the_binary_is_deleted_or_replaced() {
    isolated(async {
        let mut desk = Desk::new().await;
        desk.stack.other_workspace("ask").await;
        let program = desk.stack.device.home.install_program().await;
        desk.restart().await;
        fs::remove_file(&program).unwrap();
        assert_eq!(desk.output("echo deleted").await, "deleted\n");
        fs::copy("/bin/false", &program).unwrap();
        desk.open("other").await;
        assert_eq!(desk.output("echo replaced").await, "replaced\n");
    });
}

/// Puts a bubblewrap on the path that fails as it does on Ubuntu 24.04.
const BREAK_BUBBLEWRAP: &str = r"mkdir -p ~/bin; cd ~/bin
    printf '#!/bin/sh\necho bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted >&2; exit 1' >bwrap; chmod +x bwrap";

#[test]
fn a_failure_of_bubblewrap_is_ours_and_the_same_exit_codes_of_a_command_are_its_own() {
    isolated(async {
        let mut desk = Desk::with_variables(&[("PATH", "~/bin:$PATH")]).await;
        desk.owner(
            r#"mkdir ~/bin; printf '#!/bin/sh\nexec /usr/bin/bwrap "$@"' >~/bin/bwrap; chmod +x ~/bin/bwrap"#,
        );
        desk.restart().await;
        for own in [1, 126, 127] {
            assert_eq!(desk.run(&format!("exit {own}")).await["exit_code"], own);
        }
        desk.owner(BREAK_BUBBLEWRAP);
        desk.stack.other_workspace("ask").await;
        desk.open("other").await;
        for interactive in [false, true] {
            let ended = desk.run_with("true", json!({ "interactive": interactive })).await;
            assert!(ended["exit_code"].is_null() && code(&ended) == "unavailable", "{ended}");
            assert!(text(&ended["error"]["message"]).contains("RTM_NEWADDR"), "{ended}");
        }
    });
}

#[test]
fn up_status_and_doctor_name_apparmor_and_its_mend() {
    isolated(async {
        let desk = Desk::with_variables(&[("PATH", "~/bin:$PATH")]).await;
        desk.owner(BREAK_BUBBLEWRAP);
        let home = &desk.stack.device.home;
        for command in [&["device", "status", "--no-discovery"][..], &["doctor", "--no-discovery"]] {
            let printed = home.try_run(command, "").await.stdout;
            assert!(printed.contains("AppArmor") && printed.contains("apparmor_parser"), "{printed}");
        }
        let mut fresh = longarm_testkit::harness::Home::default();
        fresh.env.clone_from(&home.env);
        let mut up =
            fresh.spawn(&["up", "--listen", &format!("127.0.0.1:{}", free_port()), "--no-discovery"]);
        assert!(up.prints("apparmor_parser").await);
        up.terminate().await;
    });
}

#[test]
fn a_killed_daemon_leaves_no_process_and_loses_no_commit() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.owner("touch lock");
        let lock = desk.folder.join("lock");
        let is_locked = || fs::File::open(&lock).unwrap().try_lock().is_err();
        desk.start("git commit -qm second --allow-empty; (setsid flock lock sleep 300 &); sleep 300").await;
        until("the grandchild runs", async || is_locked()).await;
        desk.stack.take_device_offline().await;
        until("the grandchild is gone", async || !is_locked()).await;
        desk.stack.bring_device_online().await;
        assert_eq!(desk.owner("git status --short; git log --format=%s"), "?? lock\nsecond\nfirst\n");
    });
}

#[test]
fn nothing_of_ours_is_in_the_workspace_while_work_runs_or_after_a_stop() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        let listing = "find . | sort; cat .git/info/exclude";
        let before = desk.owner(&format!("touch started; {listing}"));
        assert_eq!(desk.stack.send(&desk.stack.peer().await, "hello").await["sandboxed"], true);
        desk.start("echo >started; sleep 300").await;
        until("the command runs", async || !desk.stack.device.lines("started").is_empty()).await;
        assert_eq!(desk.owner(listing), before);
        assert!(desk.stack.device.daemon().terminate().await.success());
        assert_eq!(desk.owner(listing), before);
    });
}

#[test]
fn ctrl_c_reaches_the_program_and_not_the_sandbox() {
    isolated(async {
        let desk = Desk::new().await;
        let line = "trap 'echo caught; exit 0' INT; touch ready; while :; do sleep 0.01; done";
        let task = desk.stack.store("shell_run", json!({ "command": line, "interactive": true })).await;
        until("it is ready", async || desk.folder.join("ready").exists()).await;
        desk.stack.client.call("task_input", json!({ "task_id": task["task_id"], "text": "\u{3}" })).await;
        assert_eq!(desk.stack.client.completed(&task).await["output"], "^Ccaught\n");
    });
}
