//! What a sandbox sees of the computer.

use serde_json::json;

use crate::rig::desk::{Desk, assert_advises, attempts};
use crate::rig::isolated;

#[test]
fn the_home_folder_and_the_state_are_out_of_reach_until_a_person_agrees() {
    isolated(async {
        let desk = Desk::new().await;
        desk.owner("echo private >~/diary");
        for line in ["cat ~/diary", "cat ~/state/device/config.toml"] {
            assert_eq!(desk.run(line).await["exit_code"], 1, "{line}");
            let task = desk.run_with(line, json!({ "unsandboxed": true })).await;
            let ended = desk.stack.client.decide(&task, "allow").await;
            assert!(ended["exit_code"] == 0 && ended["sandboxed"] == false, "{ended}");
        }
        assert_advises(&desk.run("echo lost >~/report.txt").await, "~/report.txt");
        for _ in 0..2 {
            assert_advises(&desk.run("mkdir -p ~/go/bin; date +%N >~/go/bin/tool").await, "~/go/bin");
        }
        assert_advises(&desk.run("npm config set save-exact true").await, "~/.npmrc");
        let own_files =
            desk.run("mkdir -p ~/.cache/tool ~/go/pkg/mod/x; touch ~/.cache/tool/x ~/.tool_history").await;
        assert_eq!(own_files["next"], "It is done.");
        let late_cause =
            r"printf 'failed to read %s\n\nCaused by:\n  No such file\n' ~/lib/Cargo.toml; false";
        assert_advises(&desk.run(late_cause).await, "--readable");
        assert_advises(&desk.run("ls /tmp/.s.PGSQL.5432").await, "Use localhost");
    });
}

#[test]
fn a_workspace_that_holds_the_state_and_credential_stores_shows_none() {
    isolated(async {
        let mut desk = Desk::new().await;
        desk.owner("cd; mkdir -p .ssh .config/gh .claude; for f in .ssh/a .config/gh/a .netrc .claude/a; do echo x >$f; done");
        desk.device("allow .").await;
        desk.open("").await;
        let reads = [
            "cat .ssh/a",
            "cat .config/gh/a",
            "grep x .netrc",
            "cat .claude/a",
            "cat state/device/config.toml",
        ];
        let changes = ["mv .config moved", "mv state moved", "touch new"];
        assert_eq!(desk.output(&attempts(&[&reads[..], &changes].concat())).await, "touch new\n");
    });
}

#[test]
fn a_folder_allowed_for_reading_stays_read_only_inside_another() {
    isolated(async {
        let desk = Desk::new().await;
        desk.stack.device.write("archive/old", "kept");
        desk.device("allow project/archive --access read").await;
        desk.run("echo new >archive/old; rm -rf archive; echo new >other").await;
        assert_eq!(desk.owner("cat archive/old other"), "keptnew\n");
    });
}

#[test]
fn caches_and_temporary_files_are_shared_with_no_other_project() {
    isolated(async {
        let mut desk = Desk::with_repository().await;
        desk.output("touch ~/.cargo/kept /tmp/kept").await;
        let reads = attempts(&["ls ~/.cargo/kept", "ls /tmp/kept"]);
        assert_eq!(desk.output(&reads).await, "ls ~/.cargo/kept\nls /tmp/kept\n");
        desk.open_branch("next").await;
        assert_eq!(desk.output(&reads).await, "ls ~/.cargo/kept\n");
        desk.stack.other_workspace("ask").await;
        desk.open("other").await;
        assert_eq!(desk.output(&reads).await, "");
    });
}

#[test]
fn a_granted_path_that_became_a_link_in_a_workspace_shows_nothing() {
    isolated(async {
        let desk = Desk::new().await;
        desk.owner("mkdir ~/notes vendor; touch ~/notes/a");
        desk.device("allow project --readable project/vendor").await;
        desk.output("rmdir vendor; ln -s ~/notes vendor").await;
        assert_eq!(desk.output(&attempts(&["cat ~/notes/a", "cat vendor/a"])).await, "");
    });
}

#[test]
fn a_server_of_the_owners_on_a_socket_in_the_project_is_not_reached() {
    isolated(async {
        let desk = Desk::new().await;
        desk.output("true").await;
        let _server = std::os::unix::net::UnixListener::bind(desk.folder.join("owners.sock")).unwrap();
        let script = "import socket as s\nown = s.socket(s.AF_UNIX); own.bind('own.sock'); own.listen()\n\
            print([s.socket(s.AF_UNIX).connect_ex(name) == 0 for name in ('own.sock', 'owners.sock')])";
        desk.stack.device.write("connect.py", script);
        assert_eq!(desk.output("python connect.py").await, "[True, False]\n");
    });
}
