use std::{fs, os::unix::fs::symlink};

use longarm_testkit::harness::{ACCOUNT, Stack, assert_has, code, eventually, text, with};
use serde_json::{Value, json};

async fn write(stack: &Stack, path: &str) -> Value {
    stack.call("file_write", json!({ "path": path, "content": "written" })).await
}

#[tokio::test]
async fn files_are_written_edited_read_and_searched() {
    let stack = Stack::start().await;
    let path = json!({ "path": "né w/a.txt" });
    let written = stack.call("file_write", with(&path, json!({ "content": "one\r\ntwo\r\n" }))).await;
    assert_eq!((&written["status"], &written["created"]), (&json!("completed"), &json!(true)), "{written}");

    let edit = with(&path, json!({ "old_text": "one\n", "new_text": "one\nmore\n", "retry_token": "edit" }));
    assert_eq!(stack.call("file_edit", edit.clone()).await["line"], 1);
    assert_eq!(stack.call("file_edit", edit).await["replayed"], true);
    let read = stack.call("file_read", with(&path, json!({ "start_line": "2" }))).await;
    assert_eq!((&read["content"], &read["more"]), (&json!("more\r\ntwo\r\n"), &json!(false)), "{read}");
    let ambiguous = stack.call("file_edit", with(&path, json!({ "old_text": "o", "new_text": "" }))).await;
    assert_eq!(code(&ambiguous), "invalid_argument");

    let found = stack.call("file_search", json!({ "pattern": "^two$" })).await;
    assert_eq!(found["matches"], json!([{ "path": "né w/a.txt", "line": 3, "text": "two" }]));
    let listing = stack.call("file_read", json!({ "path": "." })).await;
    assert_eq!(listing["entries"], json!([{ "name": "né w", "kind": "folder" }]));

    stack.device.write("shot", b"GIF89a");
    let image = json!({ "workspace_id": stack.workspace_id, "path": "shot" });
    let image = &stack.client.call_whole("file_read", image).await["content"][1];
    assert_eq!(image, &json!({ "type": "image", "data": "R0lGODlh", "mimeType": "image/gif" }));

    // The client checks the size of every page.
    stack.device.write("quotes", "\"\\\u{1}\n".repeat(9_000));
    (0..400).for_each(|index| stack.device.write(&format!("many/\"{index}"), ""));
    for (tool, arguments) in [
        ("file_read", json!({ "path": "quotes" })),
        ("file_read", json!({ "path": "many" })),
        ("file_search", json!({ "pattern": "\"" })),
        ("file_search", json!({})),
    ] {
        let first = stack.call(tool, arguments.clone()).await;
        let second = stack.call(tool, with(&arguments, json!({ "cursor": first["cursor"] }))).await;
        assert!(first["more"] == true && second["error"].is_null() && first != second, "{tool}: {second}");
    }
}

#[tokio::test]
async fn each_level_allows_what_it_says() {
    let stack = Stack::start().await;
    let (folder, home) = (&stack.device.folder, &stack.device.home);

    let asked = write(&stack, ".claude/settings.json").await;
    assert!(text(&asked["approval"]["summary"]).contains(".claude/settings.json"), "{asked}");
    stack.client.decide(&asked, "deny").await;
    assert_eq!(code(&stack.client.finish(&asked).await), "not_allowed");
    assert!(!folder.join(".claude").exists());
    let asked = write(&stack, ".git/hooks/pre-commit").await;
    stack.client.decide(&asked, "allow").await;
    assert_eq!(stack.client.finish(&asked).await["status"], "completed");
    let inside = stack.client.call("workspace_open", json!({ "path": folder.join(".git/hooks") })).await;
    assert_eq!(code(&inside), "not_allowed");

    stack.device.write("vendor/a", "");
    symlink("vendor", folder.join("alias")).unwrap();
    home.run(&["device", "allow", "project/vendor", "--access", "read"]).await;
    stack.device.allow("full").await;
    assert_eq!(write(&stack, ".mcp.json").await["status"], "completed");
    for refused in ["vendor/a", "alias/new", "../outside", "/tmp/../outside"] {
        assert_eq!(code(&write(&stack, refused).await), "not_allowed", "{refused}");
    }
    stack.device.allow("read").await;
    assert_eq!(code(&write(&stack, "a").await), "not_allowed");
    assert_eq!(stack.call("file_read", json!({ "path": ".mcp.json" })).await["content"], "written");

    let reader = stack.gateway.client_with(ACCOUNT, "read").await;
    let worktree = reader.call("workspace_open", json!({ "path": folder, "branch": "fix" })).await;
    assert!(text(&worktree["error"]["message"]).contains("write scope"), "{worktree}");

    // An allowed folder that is swapped for a link allows nothing new.
    let vendor = stack.client.call("workspace_open", json!({ "path": folder.join("vendor") })).await;
    fs::remove_dir_all(folder.join("vendor")).unwrap();
    symlink(home.path(), folder.join("vendor")).unwrap();
    let listing = json!({ "workspace_id": vendor["workspace_id"], "path": "." });
    assert_eq!(code(&stack.call("file_read", listing).await), "not_allowed");
}

#[tokio::test]
async fn an_allowed_home_folder_keeps_its_secrets() {
    let stack = Stack::start().await;
    let home = &stack.device.home;
    for secret in ["../.ssh/id", "../.aws/credentials", "../.config/gh/hosts.yml", "../state/note"] {
        stack.device.write(secret, "SECRET");
    }
    symlink("../.aws", stack.device.folder.join("innocent")).unwrap();
    home.run(&["device", "allow", ".", "--access", "full"]).await;
    let opened = stack.client.call("workspace_open", json!({ "path": "~" })).await;
    let at = |more| with(&json!({ "workspace_id": opened["workspace_id"] }), more);

    for path in [".ssh/id", "project/innocent/credentials", ".config/gh", "state/device/identity.json"] {
        assert_eq!(
            code(&stack.call("file_read", at(json!({ "path": path }))).await),
            "not_allowed",
            "{path}"
        );
        let written = stack.call("file_write", at(json!({ "path": path, "content": "" }))).await;
        assert_eq!(code(&written), "not_allowed", "{path}");
    }
    assert_eq!(stack.call("file_search", at(json!({ "pattern": "SECRET" }))).await["matches"], json!([]));
    assert_eq!(
        code(&stack.client.call("workspace_open", json!({ "path": home.state() })).await),
        "not_allowed"
    );
}

#[tokio::test]
async fn a_write_with_a_stale_version_keeps_the_owners_line() {
    let stack = Stack::start().await;
    let version = async || stack.call("file_read", json!({ "path": "notes" })).await["version"].take();
    let write = async |version| {
        stack.call("file_write", json!({ "path": "notes", "content": "a a", "if_version": version })).await
    };
    stack.device.write("notes", "one\n");
    let stale = version().await;
    stack.device.write("notes", "one\nowner\n");
    assert_eq!(code(&write(stale).await), "conflict");
    assert_eq!(stack.device.lines("notes"), ["one", "owner"]);
    assert_eq!(write(version().await).await["status"], "completed");

    let all = json!({ "path": "notes", "old_text": "a", "new_text": "b", "replace_all": true });
    assert_has(&stack.call("file_edit", all).await, json!({ "status": "completed", "replaced": 2 }));
    assert_eq!(stack.device.lines("notes"), ["b b"]);
}

#[tokio::test]
async fn a_tilde_is_the_home_folder() {
    let stack = Stack::start().await;
    assert_eq!(write(&stack, "~/project/n.txt").await["status"], "completed");
    assert_eq!(stack.device.lines("n.txt"), ["written"]);
    assert_eq!(stack.call("file_read", json!({ "path": "~/project/n.txt" })).await["content"], "written");
    let found = stack.call("file_search", json!({ "glob": "~/project/*.txt" })).await;
    assert_eq!(found["matches"], json!([{ "path": "n.txt" }]));
    assert_eq!(code(&write(&stack, "~/n.txt").await), "not_allowed");
    assert_eq!(code(&stack.call("file_search", json!({ "glob": "~/*.txt" })).await), "not_allowed");
    assert!(!stack.device.folder.join("~").exists());
    assert_eq!(write(&stack, "./~").await["created"], true);
}

#[tokio::test]
async fn each_protected_name_of_a_file_is_approved() {
    let stack = Stack::start().await;
    stack.device.write("innocent", "old");
    let protected = [".mcp.json", "opencode.json"];
    for name in protected {
        fs::hard_link(stack.device.folder.join("innocent"), stack.device.folder.join(name)).unwrap();
    }
    let task = write(&stack, "innocent").await;
    for name in protected {
        let asked = eventually(name, async || {
            let status = json!({ "task_id": task["task_id"], "wait_seconds": 0 });
            let status = stack.client.call("task_status", status).await;
            status["approval"]["summary"].as_str()?.contains(name).then_some(status)
        });
        let asked = asked.await;
        assert_eq!(stack.device.lines("innocent"), ["old"]);
        stack.client.decide(&asked, "allow").await;
    }
    assert_eq!(stack.client.finish(&task).await["status"], "completed");
    assert_eq!(stack.device.lines("opencode.json"), ["written"]);
}

#[tokio::test]
async fn several_paths_come_in_pages_that_fit() {
    let stack = Stack::start().await;
    stack.device.write("quotes", "\"\\\u{1}\n".repeat(2_000));
    stack.device.write("shot", b"GIF89a");
    (0..300).for_each(|index| stack.device.write(&format!("many/\"{index}"), "x"));
    let mut paths = vec!["quotes".to_owned(), "many".into(), "\"".repeat(5_000), "shot".into()];
    paths.extend((0..150).map(|index| format!("many/\"{}", index * 3)));

    // The client checks the size of every page.
    let (mut files, mut cursor) = (Vec::new(), Value::Null);
    loop {
        let page = stack.call("file_read", json!({ "paths": paths, "cursor": cursor })).await;
        files.extend(page["files"].as_array().unwrap().clone());
        cursor = page["cursor"].clone();
        if page["more"] == false {
            break;
        }
    }
    let count =
        |key: &str, value: Value| files.iter().filter(|file| file.pointer(key) == Some(&value)).count();
    assert_eq!((count("/content", json!("x")), count("/error/code", json!("not_found"))), (100, 50));
    assert_eq!(count("/mime_type", json!("image/gif")), 1);
    assert_eq!(files.iter().flat_map(|file| file["entries"].as_array()).flatten().count(), 300);
    assert_eq!(code(&stack.call("file_read", json!({ "paths": [] })).await), "invalid_argument");
    assert_eq!(
        code(&stack.call("file_read", json!({ "paths": paths, "cursor": "999/" })).await),
        "invalid_argument"
    );
}
