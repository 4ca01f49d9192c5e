use longarm_testkit::{
    git::publish_project,
    harness::{ACCOUNT, Stack, text, with},
    model_servers::{CHAT, EMBEDDING, ModelServer, Step, VISION},
};
use serde_json::{Value, json};

use super::suite::{assert_error, completes, reaches_phase, run, stack_with};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";

async fn session(stack: &Stack, model: &str) -> Value {
    let started = completes(stack, "session_start", json!({ "model": model, "title": "Notes" })).await;
    json!({ "session_id": started["session_id"] })
}

fn last_message(double: &ModelServer) -> Value {
    double.engine().chats.last().unwrap()["messages"].as_array().unwrap().last().unwrap()["content"].clone()
}

#[tokio::test]
async fn attachments_arrive_right_or_are_refused_by_name_before_any_load() {
    let double = ModelServer::lm_studio();
    let stack = stack_with(&double.url()).await;
    let chat = async |model: &str, list: &str, name: &str| {
        let path = stack.device.folder.join(name);
        run(&stack, "chat", json!({ "model": model, "prompt": "Look.", list: [path] })).await
    };
    stack.device.write("photo.png", PNG);
    stack.device.write("program.bin", b"\x7fELF\0\0\x01\x02");
    stack.device.write("legacy.txt", b"Caf\xe9 Z\xfcrich");
    stack.device.write("huge.txt", "x".repeat(3 << 20));
    std::fs::write(stack.device.home.path().join("private.txt"), "secret").unwrap();
    for (list, name, code, words) in [
        ("files", "program.bin", "invalid_argument", "program.bin"),
        ("files", "legacy.txt", "invalid_argument", "legacy.txt"),
        ("files", "missing.txt", "not_found", "missing.txt"),
        ("files", "huge.txt", "too_large", "huge.txt"),
        ("files", "../private.txt", "not_allowed", "private.txt"),
        ("images", "photo.png", "invalid_argument", "cannot see images"),
    ] {
        assert_error(&chat(CHAT, list, name).await, code, &[words]);
    }
    assert_eq!(double.engine().loads, 0);

    let words = "Café ✓\r\nZürich\r\n";
    let utf16: Vec<u8> = format!("\u{feff}{words}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [words.into(), format!("\u{feff}{words}").into_bytes(), utf16] {
        stack.device.write("saved.txt", bytes);
        assert_eq!(chat(CHAT, "files", "saved.txt").await["status"], "completed");
        let path = stack.device.folder.join("saved.txt");
        assert_eq!(last_message(&double), format!("<file path={path:?}>\n{words}</file>\n\nLook."));
    }
    assert_eq!(chat(VISION, "images", "photo.png").await["status"], "completed");
    assert!(
        text(&last_message(&double)[0]["image_url"]["url"]).starts_with("data:image/png;base64,iVBORw0KGgo")
    );

    let without_read = stack.gateway.client_with(ACCOUNT, "models").await;
    let refused =
        without_read.call("chat", json!({ "model": CHAT, "prompt": "Look.", "files": ["/a"] })).await;
    assert_error(&refused, "not_allowed", &["read scope"]);
}

#[tokio::test]
async fn history_survives_failures_retries_and_restarts() {
    let double = ModelServer::lm_studio();
    let mut stack = stack_with(&double.url()).await;
    let session = session(&stack, VISION).await;
    let say = |message: &str| with(&session, json!({ "message": message }));

    double
        .engine()
        .steps
        .push_back(Step::Reason { reasoning: "Let me see.".into(), answer: "Paris.".into() });
    let first = with(&say("Capital?"), json!({ "include_reasoning": true, "retry_token": "one" }));
    let answer = completes(&stack, "session_send", first.clone()).await;
    assert_eq!((&answer["output"], &answer["reasoning"]), (&json!("Paris."), &json!("Let me see.")));
    assert_eq!(stack.client.call("session_send", first).await["replayed"], true);

    for step in [Step::Cut, Step::ErrorInside200, Step::Say(String::new())] {
        double.engine().steps.push_back(step);
        assert_error(&run(&stack, "session_send", say("Lost.")).await, "model_failed", &[]);
    }
    double.stop().await;
    assert_error(
        &run(&stack, "session_send", say("Lost.")).await,
        "unavailable",
        &["LM Studio", "not running"],
    );
    double.start();

    double.engine().steps.push_back(Step::Stall(Default::default()));
    let killed = stack.client.call("task_start", with(&session, json!({ "prompt": "Lost." }))).await;
    reaches_phase(&stack, &killed, "answering").await;
    stack.take_device_offline().await;
    let queued = stack.client.call("session_send", say("Still there?")).await;
    assert_eq!(queued["status"], "queued");
    assert_eq!(stack.client.call("session_get", json!({})).await["sessions"][0]["title"], "Notes");
    stack.bring_device_online().await;
    stack.client.wait_for(&killed, "interrupted").await;
    stack.client.wait_for(&queued, "completed").await;

    let sent = double.engine().chats.last().unwrap()["messages"].clone();
    let sent: Vec<_> = sent.as_array().unwrap().iter().map(|message| text(&message["content"])).collect();
    assert_eq!(sent, ["Capital?", "Paris.", "Still there?"]);
    let shown = stack.client.call("session_get", with(&session, json!({ "last": 1 }))).await;
    assert_eq!(
        shown["turns"],
        json!([{ "turn": 2, "message": "Still there?", "answer": "Heard 3 messages — ✓" }])
    );
}

#[tokio::test]
async fn what_is_too_long_for_one_result_is_paged() {
    let double = ModelServer::lm_studio();
    double.engine().bytes_per_token = usize::MAX;
    let stack = stack_with(&double.url()).await;
    let session = session(&stack, VISION).await;
    let (reasoning, answer) = ("\"r\"".repeat(9000), "é\"".repeat(20_000));
    double.engine().steps.push_back(Step::Reason { reasoning: reasoning.clone(), answer: answer.clone() });
    let ended = completes(
        &stack,
        "session_send",
        with(&session, json!({ "message": "Go.", "include_reasoning": true })),
    )
    .await;
    assert!(ended["output"] == format!("{answer}\n<reasoning>\n{reasoning}\n</reasoning>\n"));
    assert!(text(&stack.client.call("session_get", session.clone()).await["next"]).contains("full: true"));

    let (mut page, mut transcript) = (json!({ "more": true }), String::new());
    while page["more"] == true {
        page = stack
            .client
            .call("session_get", with(&session, json!({ "full": true, "cursor": page["cursor"] })))
            .await;
        transcript += &text(&page["transcript"]);
    }
    assert!(transcript == format!("[user]\nGo.\n\n[assistant]\n{answer}\n\n"));

    let few =
        completes(&stack, "embed", json!({ "model": EMBEDDING, "texts": ["abba"], "include_vectors": true }))
            .await;
    assert_eq!((&few["vectors"][0][1], &few["dimensions"]), (&json!(2.0), &json!(26)));
    let many = completes(&stack, "embed", json!({ "model": EMBEDDING, "texts": vec!["abba"; 100] })).await;
    let matrix: Value = serde_json::from_str(text(&many["output"]).lines().nth(2).unwrap()).unwrap();
    assert_eq!(matrix[99][99], 1.0);
}

#[tokio::test]
async fn deleting_sessions_stops_their_turns_and_is_for_their_account_alone() {
    let double = ModelServer::lm_studio();
    let stack = stack_with(&double.url()).await;
    let client = &stack.client;
    let mut tasks = Vec::new();
    for prompt in ["One.", "Two."] {
        double.engine().steps.push_back(Step::Stall(Default::default()));
        tasks.push(client.call("task_start", json!({ "model": CHAT, "prompt": prompt })).await);
        reaches_phase(&stack, &tasks[tasks.len() - 1], "answering").await;
    }
    let first = json!({ "session_id": tasks[0]["session_id"] });
    stack.gateway.home.run(&["account", "add", "other"]).await;
    let other = stack.gateway.client_with("other", "models").await;
    for tool in ["session_get", "session_delete", "session_compact"] {
        assert_error(&other.call(tool, first.clone()).await, "not_found", &[]);
    }
    let changed = with(&first, json!({ "prompt": "Hi.", "temperature": 1 }));
    assert_error(
        &client.call("task_start", changed).await,
        "invalid_argument",
        &["keeps its model and settings"],
    );
    assert_error(&client.call("session_delete", json!({})).await, "invalid_argument", &["all: true"]);

    assert_eq!(completes(&stack, "session_delete", first.clone()).await["deleted"], 1);
    client.wait_for(&tasks[0], "cancelled").await;
    assert_error(
        &client.call("session_send", with(&first, json!({ "message": "Hi." }))).await,
        "peer_closed",
        &[],
    );

    assert_eq!(completes(&stack, "session_delete", json!({ "all": true })).await["deleted"], 1);
    assert_error(&client.finish(&tasks[1]).await, "peer_closed", &[]);
    assert_eq!(client.call("session_get", json!({})).await["sessions"], json!([]));
    completes(&stack, "session_send", with(&session(&stack, CHAT).await, json!({ "message": "Hi." }))).await;
}

#[tokio::test]
async fn a_local_model_reviews_an_agents_work() {
    let double = ModelServer::lm_studio();
    let stack = stack_with(&double.url()).await;
    stack.device.write("README", "A project.");
    publish_project(&stack.device.folder);
    stack.allow("full").await;
    double.engine().steps.push_back(Step::Say("Fine. VERDICT: APPROVE".into()));
    let arguments =
        json!({ "workspace_id": stack.workspace_id, "goal": "[[write note hello]]", "reviewer": CHAT });
    let done = completes(&stack, "agent_run_loop", arguments).await;
    assert_eq!(done["review"]["verdict"], "approved", "{done}");
    assert!(text(&last_message(&double)).contains("+hello"));

    // A peer is no model session, and outlives their deletion.
    assert_eq!(completes(&stack, "session_delete", json!({ "all": true })).await["deleted"], 0);
    let reviewer = json!({ "workspace_id": done["workspace_id"], "peer_id": done["reviewer_peer_id"] });
    assert_eq!(stack.send(&reviewer, "Sure?").await["output"], "Heard 3 messages — ✓");
}
