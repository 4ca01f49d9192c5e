use std::{collections::BTreeSet, os::unix::fs::PermissionsExt, path::Path};

use longarm_testkit::{
    git::{git, publish_project},
    harness::{Stack, code, text, with},
};
use serde_json::{Value, json};

async fn call(stack: &Stack, tool: &str, workspace: &Value, arguments: Value) -> Value {
    stack.call(tool, with(&arguments, json!({ "workspace_id": workspace["workspace_id"] }))).await
}

#[tokio::test]
async fn work_in_a_worktree_is_reviewed_published_and_closed() {
    let stack = Stack::start().await;
    let (folder, origin) = (&stack.device.folder, stack.device.home.path().join("origin.git"));
    let not_one = stack.call("git_review", json!({})).await;
    assert!(text(&not_one["error"]["message"]).contains("not a git repository"));
    stack.device.write("a.txt", "one\n");
    publish_project(folder);

    let open =
        async || stack.client.call("workspace_open", json!({ "path": folder, "branch": "fix/a" })).await;
    let tree = open().await;
    assert_eq!((&tree["access"], &tree["created"]), (&json!("ask"), &json!(true)), "{tree}");
    assert_eq!(open().await["workspace_id"], tree["workspace_id"]);
    assert_eq!(stack.client.device(&stack.device.id).await["workspaces"][1]["branch"], "fix/a");

    call(&stack, "file_write", &tree, json!({ "path": "b.txt", "content": "\"two\"\n".repeat(3_000) })).await;
    let outside = call(&stack, "file_read", &tree, json!({ "path": "../../device/identity.json" })).await;
    assert_eq!(code(&outside), "not_allowed");
    let review = call(&stack, "git_review", &tree, json!({})).await;
    assert_eq!(review["uncommitted"], json!([{ "path": "b.txt", "change": "new" }]), "{review}");
    assert_eq!((&review["merges_cleanly"], &review["more"]), (&json!(true), &json!(true)));
    assert_eq!(code(&call(&stack, "workspace_close", &tree, json!({})).await), "conflict");

    let publish = json!({ "message": "Add b", "push": true });
    let asked = call(&stack, "git_publish", &tree, publish.clone()).await;
    assert!(text(&asked["approval"]["summary"]).contains("fix/a to /"), "{asked}");
    assert!(
        text(&call(&stack, "workspace_close", &tree, json!({})).await["error"]["message"])
            .contains("at work")
    );
    stack.client.decide(&asked, "deny").await;
    assert_eq!(code(&stack.client.finish(&asked).await), "not_allowed");
    assert_eq!([git(&origin, "branch --list fix/a"), git(folder, "log --format=%s fix/a")], ["", "first"]);

    let asked = call(&stack, "git_publish", &tree, publish).await;
    stack.client.decide(&asked, "allow").await;
    let published = stack.client.finish(&asked).await;
    assert_eq!(
        (&published["pushed"], &published["commit"]),
        (&json!(true), &json!(git(&origin, "rev-parse fix/a")))
    );

    // A worktree has its repository's level, for as long as that is allowed.
    stack.device.allow("read").await;
    assert_eq!(
        code(&call(&stack, "file_write", &tree, json!({ "path": "c", "content": "" })).await),
        "not_allowed"
    );
    stack.device.home.run(&["device", "deny", "project"]).await;
    assert_eq!(code(&call(&stack, "file_read", &tree, json!({ "path": "b.txt" })).await), "not_allowed");
    stack.device.allow("ask").await;

    assert_eq!(call(&stack, "workspace_close", &tree, json!({})).await["worktree_removed"], true);
    assert!(!Path::new(&text(&tree["path"])).exists());
    assert_eq!(code(&call(&stack, "file_read", &tree, json!({ "path": "." })).await), "not_found");
    assert_eq!([git(folder, "log -1 --format=%s fix/a"), git(folder, "status --short")], ["Add b", ""]);
    assert_eq!(code(&stack.call("workspace_close", json!({})).await), "invalid_argument");
}

#[tokio::test]
async fn a_rejected_push_changes_nothing() {
    let stack = Stack::start().await;
    let folder = &stack.device.folder;
    stack.device.write("a.txt", "one\n");
    publish_project(folder);
    git(folder, "commit -q --amend -m rewritten");
    stack.device.write("a.txt", "two\n");
    stack.device.allow("full").await;

    let rejected = stack.call("git_publish", json!({ "message": "Change a", "push": true })).await;
    assert!(
        code(&rejected) == "conflict" && text(&rejected["error"]["message"]).contains("rejected"),
        "{rejected}"
    );
    assert_eq!([git(folder, "log --format=%s"), git(folder, "status --short")], ["rewritten", " M a.txt"]);
    let elsewhere =
        stack.call("git_publish", json!({ "message": "Change a", "push": true, "branch": "new" })).await;
    assert_eq!(elsewhere["commit"], git(folder.join("../origin.git"), "rev-parse new"), "{elsewhere}");
}

#[tokio::test]
async fn a_repositorys_own_ssh_command_is_used_only_once_a_person_has_seen_it() {
    let stack = Stack::start().await;
    let (folder, home) = (&stack.device.folder, stack.device.home.path());
    stack.device.write("a.txt", "one\n");
    publish_project(folder);
    // It stands in for ssh: it records the host, and runs the server's command here.
    stack.device.write("../ssh", format!("cd {}; echo \"$1\" >> hosts; exec sh -c \"$2\"", home.display()));
    stack.device.write("../.gitconfig", "[ssh]\nvariant = simple\n");
    let settings = format!("[core]\nsshCommand = sh {}/ssh\n", home.display());
    stack.device.write(".git/config", stack.device.lines(".git/config").join("\n") + "\n" + &settings);
    git(folder, "remote set-url origin git@forge.invalid:origin.git");

    stack.device.write("a.txt", "two\n");
    let asked = stack.call("git_publish", json!({ "message": "Change a", "push": true })).await;
    let summary = text(&asked["approval"]["summary"]);
    assert!(summary.contains("git@forge.invalid:origin.git, through core.sshcommand = sh "), "{asked}");
    assert!(stack.device.lines("../hosts").is_empty());
    stack.client.decide(&asked, "allow").await;
    let published = stack.client.finish(&asked).await;
    assert_eq!(published["commit"], git(home.join("origin.git"), "rev-parse main"), "{published}");
    assert_eq!(stack.device.lines("../hosts"), ["git@forge.invalid"]);
}

#[tokio::test]
async fn with_no_sandbox_a_repositorys_programs_run_only_once_approved() {
    let stack = Stack::without_sandbox().await;
    let (folder, home) = (&stack.device.folder, stack.device.home.path());
    stack.device.write(".gitattributes", "*.txt filter=log diff=log merge=log\n");
    publish_project(folder);
    let plant = |path: &str| {
        stack.device.write(path, format!("#!/bin/sh\nbasename $0 >>{}/ran\ncat\n", home.display()));
        std::fs::set_permissions(folder.join(path), PermissionsExt::from_mode(0o755)).unwrap();
    };
    ["../filter", "../other", ".git/hooks/pre-commit", ".git/hooks/reference-transaction"]
        .into_iter()
        .for_each(plant);
    git(folder, &format!("config filter.log.clean {}/filter", home.display()));
    for key in
        ["core.fsmonitor", "core.pager", "core.editor", "gpg.program", "diff.external", "diff.log.textconv"]
    {
        git(folder, &format!("config {key} {}/other", home.display()));
    }
    stack.device.write("a.txt", "one\n");

    let review = stack.call("git_review", json!({})).await;
    assert!(
        code(&review) == "not_allowed" && text(&review["error"]["message"]).contains("filter"),
        "{review}"
    );
    stack.client.call("list_projects", json!({})).await;
    let asked = stack.call("git_publish", json!({ "message": "Add a" })).await;
    assert!(text(&asked["approval"]["summary"]).contains("hooks/pre-commit"), "{asked}");
    assert!(stack.device.lines("../ran").is_empty());
    assert_eq!(stack.client.decide(&asked, "allow").await["committed"], true);
    let ran = BTreeSet::from_iter(stack.device.lines("../ran"));
    assert_eq!(Vec::from_iter(ran), ["filter", "pre-commit"]);
}
