use longarm_testkit::harness::{ACCOUNT, Device, Stack, code, text, with};
use serde_json::{Value, json};

const SEND: &str = "agent_send_peer";

/// The arguments of a send to the peer that `created` made.
fn send_to(created: &Value) -> Value {
    json!({ "workspace_id": created["workspace_id"], "peer_id": created["peer_id"], "message": "[[append ran x]][[say hi]]" })
}

#[track_caller]
fn assert_mismatch(result: &Value, names: &[&str]) {
    assert_eq!(code(result), "binding_mismatch");
    assert!(names.iter().all(|name| text(&result["error"]["message"]).contains(name)), "{result}");
}

#[tokio::test]
async fn a_peer_made_with_no_session_gets_one_that_only_a_host_without_chats_may_omit() {
    let stack = Stack::start().await;
    let created = stack.call("agent_create_peer", json!({})).await;
    let (send, session) = (send_to(&created), text(&created["ai_session_id"]));
    let other = stack.client.call("start_ai_session", json!({})).await;
    assert_mismatch(
        &stack.client.call(SEND, with(&send, json!({ "ai_session_id": other["ai_session_id"] }))).await,
        &["ai_session_id", &session],
    );
    assert_mismatch(
        &stack.client.in_chat("a").call(SEND, send.clone()).await,
        &["resume_ai_session", &session],
    );
    assert!(stack.device.lines("ran").is_empty());

    assert_eq!(stack.client.call(SEND, send.clone()).await["ai_session_id"], session);
    assert_eq!(
        stack.client.in_chat("a").call(SEND, with(&send, json!({ "ai_session_id": session }))).await["output"],
        "hi"
    );
}

#[tokio::test]
async fn a_peer_made_in_a_session_needs_that_session_and_its_workflow() {
    let stack = Stack::start().await;
    assert_eq!(
        code(&stack.call("agent_create_peer", json!({ "workflow_id": "fix" })).await),
        "invalid_argument"
    );
    let session = json!({ "ai_session_id": stack.client.call("start_ai_session", json!({ "title": "Work" })).await["ai_session_id"] });
    let plain = with(&send_to(&stack.call("agent_create_peer", session.clone()).await), session.clone());
    let send =
        send_to(&stack.call("agent_create_peer", with(&session, json!({ "workflow_id": "fix\0é" }))).await);

    assert_mismatch(
        &stack.client.call(SEND, with(&send, json!({ "workflow_id": "fix\0é" }))).await,
        &["ai_session_id"],
    );
    let send = with(&send, session);
    assert_mismatch(&stack.client.call(SEND, send.clone()).await, &["workflow_id", "fix"]);
    assert_mismatch(
        &stack.client.call(SEND, with(&send, json!({ "workflow_id": "other" }))).await,
        &["workflow_id"],
    );
    assert_mismatch(
        &stack.client.call(SEND, with(&plain, json!({ "workflow_id": "fix" }))).await,
        &["without workflow_id"],
    );
    assert!(stack.device.lines("ran").is_empty());
    assert_eq!(
        stack.client.call(SEND, with(&send, json!({ "workflow_id": "fix\0é" }))).await["workflow_id"],
        "fix\0é"
    );
    assert_eq!(stack.client.call(SEND, plain).await["output"], "hi");
}

#[tokio::test]
async fn a_peer_is_bound_to_its_workspace_and_device() {
    let stack = Stack::start().await;
    let laptop = Device::pair(&stack.gateway, "Laptop").await;
    stack.device.write("sub/file", "");
    let sub = stack
        .client
        .call("workspace_open", json!({ "path": stack.device.folder.join("sub"), "device_name": "Home PC" }))
        .await;
    let send = send_to(&stack.call("agent_create_peer", json!({})).await);
    assert_mismatch(
        &stack.client.call(SEND, with(&send, json!({ "workspace_id": sub["workspace_id"] }))).await,
        &["workspace_id", &stack.workspace_id],
    );
    assert_mismatch(
        &stack.client.call(SEND, with(&send, json!({ "device_id": laptop.id }))).await,
        &["device_id", &stack.device.id],
    );
    assert_mismatch(
        &stack.client.call(SEND, with(&send, json!({ "device_name": "Laptop" }))).await,
        &["device_name"],
    );
    assert!(stack.device.lines("ran").is_empty());

    stack
        .client
        .finish(
            &stack
                .client
                .call(
                    "agent_send",
                    json!({ "workspace_id": sub["workspace_id"], "message": "[[append ran x]]" }),
                )
                .await,
        )
        .await;
    assert_eq!(stack.device.lines("sub/ran"), ["x"]);
}

#[tokio::test]
async fn work_is_carried_to_a_second_chat_by_resuming_its_session() {
    let mut stack = Stack::start().await;
    let (first, second) = (stack.client.in_chat("first"), stack.client.in_chat("second"));
    let named =
        first.call("start_ai_session", json!({ "title": "Fix the ÉCLAIR test\0", "goal": "Green CI" })).await;
    let created = first
        .call("agent_create_peer", json!({ "workspace_id": stack.workspace_id, "workflow_id": "ci" }))
        .await;
    assert_eq!(created["ai_session_id"], named["ai_session_id"]);
    let send = with(&send_to(&created), json!({ "workflow_id": "ci" }));
    first.finish(&first.call(SEND, send.clone()).await).await;
    assert_mismatch(&second.call(SEND, send.clone()).await, &["resume_ai_session"]);

    stack.take_device_offline().await;
    let queued = first.call(SEND, with(&send, json!({ "message": "later" }))).await;
    assert_eq!(second.call("list_ai_sessions", json!({ "query": "absent" })).await["ai_sessions"], json!([]));
    let found =
        second.call("list_ai_sessions", json!({ "query": "éclair project" })).await["ai_sessions"][0].take();
    let recap = second.call("resume_ai_session", json!({ "ai_session_id": found["ai_session_id"] })).await;
    assert_eq!((&recap["goal"], &recap["workflows"]), (&json!("Green CI"), &json!(["ci"])), "{recap}");
    assert_eq!(
        (&recap["peers"][0]["peer_id"], &recap["workspaces"][0]["online"]),
        (&created["peer_id"], &json!(false))
    );
    assert_eq!(
        (&recap["last_turns"][1]["output"], &recap["open_tasks"][0]["task_id"]),
        (&json!("hi"), &queued["task_id"])
    );

    let reader = stack.gateway.client_with(ACCOUNT, "read").await;
    let narrow = reader.call("resume_ai_session", json!({ "ai_session_id": found["ai_session_id"] })).await;
    assert_eq!(
        (&narrow["peers"], &narrow["last_turns"], &narrow["open_tasks"]),
        (&json!([]), &json!([]), &json!([]))
    );

    stack.bring_device_online().await;
    for chat in [&second, &first] {
        assert_eq!(chat.finish(&chat.call(SEND, send.clone()).await).await["output"], "hi");
    }
    let transcript = second.call("agent_list_peers", json!({ "peer_id": created["peer_id"] })).await;
    let said: Vec<_> =
        transcript["turns"].as_array().unwrap().iter().map(|turn| text(&turn["output"])).collect();
    assert_eq!(said, ["hi", "later", "hi", "hi"]);
}

#[tokio::test]
async fn a_device_is_chosen_and_never_guessed() {
    let stack = Stack::start().await;
    let open = json!({ "path": stack.device.folder });
    assert_eq!(stack.client.call("workspace_open", open.clone()).await["workspace_id"], stack.workspace_id);

    let offline = Device::pair(&stack.gateway, "Bu\u{308}ro Straße").await;
    let ambiguous = stack.client.call("workspace_open", open.clone()).await;
    assert_eq!(code(&ambiguous), "ambiguous_device");
    assert!(
        [&offline.id, &stack.device.id].iter().all(|id| text(&ambiguous["error"]["message"]).contains(*id))
    );
    let choose = async |choice| stack.client.call("workspace_open", with(&open, choice)).await;
    assert_eq!(choose(json!({ "device_name": " HOME  pc" })).await["device_id"], stack.device.id);
    assert_eq!(
        choose(json!({ "device_id": stack.device.id, "device_name": "" })).await["device_name"],
        "Home PC"
    );
    assert_eq!(code(&choose(json!({ "device_name": "BÜROSTRASSE" })).await), "device_offline");
    assert_eq!(code(&choose(json!({ "device_name": "Home" })).await), "not_found");
}

#[tokio::test]
async fn another_accounts_ids_are_not_found() {
    let stack = Stack::start().await;
    let task = stack
        .client
        .in_chat("same")
        .call(
            "agent_send",
            json!({ "workspace_id": stack.workspace_id, "message": "secret", "retry_token": "t" }),
        )
        .await;
    stack.gateway.add_account("other").await;
    let other = stack.gateway.client_with("other", "agents,approve").await.in_chat("same");
    let pick =
        |names: &[&str]| Value::Object(names.iter().map(|&name| (name.into(), task[name].clone())).collect());
    for (tool, arguments) in [
        (SEND, with(&pick(&["workspace_id", "peer_id"]), json!({ "message": "hi" }))),
        ("agent_send", with(&pick(&["workspace_id"]), json!({ "message": "secret", "retry_token": "t" }))),
        ("agent_close_peer", pick(&["peer_id"])),
        ("agent_list_peers", pick(&["peer_id"])),
        ("agent_list_peers", pick(&["workspace_id"])),
        ("task_status", pick(&["task_id"])),
        ("task_cancel", pick(&["task_id"])),
        (
            "task_approve",
            with(&pick(&["task_id"]), json!({ "approval_id": task["task_id"], "decision": "allow" })),
        ),
        ("resume_ai_session", pick(&["ai_session_id"])),
        ("workspace_open", with(&pick(&["device_id"]), json!({ "path": stack.device.folder }))),
    ] {
        assert_eq!(code(&other.call(tool, arguments).await), "not_found", "{tool}");
    }
    for (tool, list) in [
        ("list_devices", "devices"),
        ("agent_list_peers", "peers"),
        ("task_status", "tasks"),
        ("list_ai_sessions", "ai_sessions"),
    ] {
        assert_eq!(other.call(tool, json!({})).await[list], json!([]), "{tool}");
    }
}
