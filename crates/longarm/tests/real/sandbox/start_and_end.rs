//! A sandbox's own failure is never its command's, and its start and end hold nothing else up.

use std::{fs, os::unix::fs::PermissionsExt, pin::pin, sync::mpsc};

use futures_util::FutureExt;
use longarm_machine::process::{Command, shell};
use longarm_testkit::harness::{Stack, code, text, until};
use serde_json::{Value, json};

use super::{
    Home, offline, output_of, outside,
    shell_run::{run, sandboxed_stack},
};
use crate::rig::isolated;

#[track_caller]
fn assert_never_ran(ended: &Value, cause: &str) {
    assert!(ended["status"] == "failed" && ended["exit_code"].is_null(), "{ended}");
    assert!(code(ended) == "unavailable" && text(&ended["error"]["message"]).contains(cause), "{ended}");
}

async fn restart(stack: &mut Stack) {
    stack.take_device_offline().await;
    stack.bring_device_online().await;
}

#[test]
fn commands_run_after_the_binary_is_deleted_or_replaced() {
    isolated(async {
        let mut stack = sandboxed_stack().await;
        let program = stack.device.home.install_program().await;
        restart(&mut stack).await;
        fs::remove_file(&program).unwrap();
        assert_eq!(run(&stack, "echo deleted").await["output"], "deleted\n");
        fs::copy("/bin/false", &program).unwrap();
        assert_eq!(run(&stack, "echo replaced").await["output"], "replaced\n");
    });
}

#[test]
fn a_failure_of_bubblewrap_is_ours_and_the_same_exit_codes_of_a_command_are_its_own() {
    isolated(async {
        let mut stack = sandboxed_stack().await;
        let (home, real) = (stack.device.home.path().to_owned(), which::which("bwrap").unwrap());
        let script = format!("#!/bin/sh\nexec {} $(cat {}/flags) \"$@\"", real.display(), home.display());
        fs::write(home.join("bwrap"), script).unwrap();
        fs::set_permissions(home.join("bwrap"), fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(home.join("flags"), "").unwrap();
        stack.device.home.env.push(("PATH".into(), format!("{}:/usr/bin:/bin", home.display())));
        restart(&mut stack).await;
        for own in [1, 126, 127] {
            assert_eq!(run(&stack, &format!("exit {own}")).await["exit_code"], own);
        }

        fs::write(home.join("flags"), "--bind /missing /missing").unwrap();
        for interactive in [false, true] {
            let task =
                stack.call("shell_run", json!({ "command": "true", "interactive": interactive })).await;
            assert_never_ran(&stack.client.finish(&task).await, "/missing");
        }
    });
}

#[test]
fn a_full_disk_is_our_failure() {
    isolated(async {
        let mut stack = sandboxed_stack().await;
        stack.take_device_offline().await;
        // The daemon alone sees a workspace that has no room for one more file.
        let program = stack.device.home.install_program().await;
        let script = format!(
            "#!/bin/sh\nexec unshare -cm --keep-caps sh -ec 'mount -t tmpfs -o nr_inodes=1 full project; \
             exec setpriv --inh-caps=-all --ambient-caps=-all \"$0\" \"$@\"' {}.real \"$@\"",
            program.display()
        );
        fs::rename(&program, program.with_extension("real")).unwrap();
        fs::write(&program, script).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        stack.bring_device_online().await;
        assert_never_ran(&run(&stack, "true").await, "No space left");
    });
}

#[test]
fn a_daemon_that_is_asked_to_stop_cleans_up_first() {
    isolated(async {
        let mut stack = sandboxed_stack().await;
        let listing = "find . | sort; cat .git/info/exclude";
        let before = outside(&stack.device.folder, &format!("git init -q; touch started; {listing}"));
        stack.device.add_scripted_agent("scripted", &[]).await;
        assert_eq!(stack.send(&stack.peer().await, "hello").await["sandboxed"], true);
        stack.call("shell_run", json!({ "command": "echo >started; sleep 300", "wait_seconds": 0 })).await;
        until("the command runs", async || !stack.device.lines("started").is_empty()).await;
        assert!(stack.device.daemon().terminate().await.success());
        assert_eq!(outside(&stack.device.folder, listing), before);
    });
}

#[test]
fn the_workspace_is_walked_away_from_the_runtimes_thread() {
    let on_one_thread = async {
        let home = Home::new().await;
        let (release, released) = mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || released.recv());
        let mut confining =
            pin!(home.sandbox.confine(shell("echo ran", &home.project), offline(&home.project)));
        assert!(confining.as_mut().now_or_never().is_none(), "it did not need the other thread");
        drop(release);
        let (launch, _guard) = confining.await.unwrap();
        assert_eq!(output_of(Command::start(&launch).await.unwrap()).await, "ran\n");
        assert_eq!(outside(&home.project, "ls -A"), "");
    };
    isolated(async {
        let runtime =
            || tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_all().build();
        std::thread::spawn(move || runtime().unwrap().block_on(on_one_thread)).join().unwrap();
    });
}
