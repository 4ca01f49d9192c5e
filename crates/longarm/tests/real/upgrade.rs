//! This build, on what the released binary made.

#[path = "../e2e/upgrade/checks.rs"]
mod checks;
mod fixture;
mod older_daemon;
mod state;

use std::{io::Write, path::Path};

use longarm_testkit::{
    git::{git, publish_project},
    harness::{ACCOUNT, App, Browser, Database, Device, Gateway, Home, Stack, assert_has, text, with},
    model_servers::{CHAT, ModelServer},
};
use serde_json::json;

use crate::rig::{isolated, tool};

fn released_home() -> Home {
    Home::running(tool("released/longarm"))
}

async fn released_device(gateway: &Gateway) -> Device {
    Device::pair_in_home(released_home(), &gateway.url, gateway, ACCOUNT, "Home PC").await
}

/// The daemon is not started yet.
async fn released_pair() -> (Gateway, Device) {
    let gateway = Gateway::in_home(released_home(), Database::create().await, &[]).await;
    gateway.add_account(ACCOUNT).await;
    let device = released_device(&gateway).await;
    (gateway, device)
}

async fn released_stack() -> Stack {
    let (gateway, device) = released_pair().await;
    Stack::around(gateway, device).await
}

/// Adds to the config as its owner would, in an editor.
fn add_to_config(device: &Device, toml: &str) {
    let path = device.home.state().join("device/config.toml");
    std::fs::File::options().append(true).open(path).unwrap().write_all(toml.as_bytes()).unwrap();
}

async fn upgrade(stack: &mut Stack) {
    stack.take_device_offline().await;
    assert!(stack.gateway.process.terminate().await.success());
    start_this_build(stack).await;
}

async fn start_this_build(stack: &mut Stack) {
    (stack.gateway.home.program, stack.device.home.program) = (None, None);
    stack.gateway.start_again().await;
    stack.bring_device_online().await;
}

#[tokio::test]
#[ignore = "needs the released binary, which .ci/install builds"]
async fn what_the_release_stored_opens_whole() {
    let (mut stack, made) = state::make().await;
    if std::env::var_os("LONGARM_SAVE_FIXTURE").is_some() {
        fixture::save(&stack, &made).await;
    }
    start_this_build(&mut stack).await;
    checks::the_ledger_is_whole(&stack.gateway.url, &stack.client, &made).await;
    checks::the_work_goes_on(&stack, &made).await;
}

#[tokio::test]
#[ignore = "needs the released binary, which .ci/install builds"]
async fn an_app_and_a_browser_stay_signed_in() {
    let mut stack = released_stack().await;
    let person = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let app = App::register(&stack.gateway.url, json!({})).await;
    let tokens = app.refresh(&app.connect(&person).await["refresh_token"]).await.1;

    upgrade(&mut stack).await;
    let (status, refreshed) = app.refresh(&tokens["refresh_token"]).await;
    assert_eq!((status, &refreshed["scope"]), (200, &tokens["scope"]), "{refreshed}");
    for tokens in [tokens, refreshed, app.connect(&person).await] {
        assert_eq!(app.client(&tokens).device(&stack.device.id).await["online"], true);
    }
}

#[tokio::test]
#[ignore = "needs the released binary, which .ci/install builds"]
async fn a_worktree_keeps_its_work_and_its_approval_and_can_be_closed() {
    let mut stack = released_stack().await;
    stack.device.write("a.txt", "one\n");
    publish_project(&stack.device.folder);
    let open = json!({ "path": stack.device.folder, "branch": "fix/é", "retry_token": "open" });
    let opened = stack.client.completed(&stack.client.call("workspace_open", open.clone()).await).await;
    let tree = json!({ "workspace_id": opened["workspace_id"] });
    let append = with(&tree, json!({ "command": "echo two >>a.txt" }));
    stack.client.decide(&stack.store("shell_run", append.clone()).await, "allow_always").await;

    upgrade(&mut stack).await;
    assert_has(
        &stack.client.call("workspace_open", open.clone()).await,
        with(&tree, json!({ "replayed": true })),
    );
    let reopened = stack.client.call("workspace_open", with(&open, json!({ "retry_token": "again" }))).await;
    assert_has(&reopened, with(&tree, json!({ "created": false, "path": opened["path"] })));
    stack.client.completed(&stack.store("shell_run", append).await).await;
    assert_eq!(stack.call("git_review", tree.clone()).await["uncommitted"][0]["path"], "a.txt");
    stack
        .client
        .completed(&stack.store("git_publish", with(&tree, json!({ "message": "More" }))).await)
        .await;
    assert_eq!(stack.call("workspace_close", tree).await["worktree_removed"], true);
    assert!(!Path::new(&text(&opened["path"])).exists());
    assert_eq!(git(&stack.device.folder, "show fix/é:a.txt"), "one\ntwo\ntwo");
}

#[tokio::test]
#[ignore = "needs the released binary, which .ci/install builds"]
async fn a_models_session_keeps_its_history_its_defaults_and_its_servers_key() {
    let ((gateway, device), server) = (released_pair().await, ModelServer::lm_studio());
    server.engine().api_key = Some("sesame".into());
    add_to_config(&device, &format!("\n[[model_servers]]\nurl = '{}'\napi_key = 'sesame'\n", server.url()));
    let mut stack = Stack::around(gateway, device).await;
    let client = stack.client.clone();
    let run = async |tool, arguments| client.completed(&client.call(tool, arguments).await).await;
    run("model_defaults", json!({ "model": CHAT, "temperature": 0.5 })).await;
    let started = run("session_start", json!({ "model": CHAT, "system_prompt": "Be brief." })).await;
    let session = json!({ "session_id": started["session_id"] });
    let first = run("session_send", with(&session, json!({ "message": "Remember the café." }))).await;

    upgrade(&mut stack).await;
    run("session_send", with(&session, json!({ "message": "And now?" }))).await;
    let sent = server.engine().chats.last().unwrap()["messages"].clone();
    let sent = Vec::from_iter(sent.as_array().unwrap().iter().map(|message| text(&message["content"])));
    assert_eq!(sent, ["Be brief.", "Remember the café.", &text(&first["output"]), "And now?"]);
    assert_eq!(
        run("model_defaults", json!({ "model": CHAT })).await["defaults"],
        json!({ "temperature": 0.5 })
    );
}

#[test]
#[ignore = "needs the released binary, which .ci/install builds"]
fn a_host_that_was_allowed_for_always_is_reached_unasked() {
    isolated(async {
        let (gateway, mut device) = released_pair().await;
        device.use_sandbox();
        let mut stack = Stack::around(gateway, device).await;
        let server = ModelServer::lm_studio();
        let fetch =
            json!({ "command": format!("curl --silent --noproxy '' {}/api/v1/models", server.url()) });
        stack.client.decide(&stack.store("shell_run", fetch.clone()).await, "allow_always").await;

        upgrade(&mut stack).await;
        let fetched = stack.client.completed(&stack.store("shell_run", fetch).await).await;
        assert!(fetched["sandboxed"] == true && text(&fetched["output"]).contains(CHAT), "{fetched}");
        let listed = stack.device.home.run(&["device", "approvals", "list"]).await;
        assert!(listed.contains(server.url().trim_start_matches("http://")), "{listed}");
    });
}
