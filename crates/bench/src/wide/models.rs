//! Local models, on the LM Studio double, which answers at once.

use longarm_testkit::{
    harness::{Device, Gateway, Stack, text, with},
    model_servers::{CHAT, EMBEDDING, ModelServer, Step},
};
use serde_json::json;

use super::table::{RUNS, Table};

const TEN_WORDS: &str = "the old ship came in to port at dawn today ";

pub async fn time(table: &mut Table) {
    let (double, gateway) = (ModelServer::lm_studio(), Gateway::start(&[]).await);
    let mut device = Device::pair(&gateway, "Bench").await;
    // Only the double's `lms` may be found.
    device.home.env.push(("PATH".into(), "/usr/bin:/bin".into()));
    double.install_lms(device.home.path()).await;
    device.home.run(&["device", "model-server", "add", &double.url()]).await;
    let stack = Stack::around(gateway, device).await;

    administration(&stack, table).await;
    double.engine().load(CHAT, 8192);
    for (is_large, turns, words, texts) in [(false, 1, 10, 2), (true, 100, 3_000, 256)] {
        table.is_large = is_large;
        sessions(&stack, table, turns).await;
        single_calls(&stack, table, &double, &TEN_WORDS.repeat(words / 10), texts).await;
    }
}

async fn administration(stack: &Stack, table: &mut Table) {
    for run in 0..RUNS {
        let (model, new) = (json!({ "model": CHAT }), json!({ "model": format!("acme/new-{run}") }));
        let (changed, context) = (json!({ "changed": true }), json!({ "context_length": 8192 }));
        table.call(stack, "model_defaults", with(&model, context.clone()), json!({})).await;
        table.call(stack, "estimate_load", model.clone(), json!({ "total_bytes": 1_250_000_000 })).await;
        table.call(stack, "load_model", model.clone(), context).await;
        let status = table.call(stack, "server_status", json!({}), json!({})).await;
        assert_eq!(status["servers"][0]["loaded"][0]["model"], CHAT, "{status}");
        let listed = table.call(stack, "list_models", json!({}), json!({})).await;
        assert_eq!(listed["models"][0]["model"], CHAT, "{listed}");
        table.call(stack, "unload_model", model.clone(), changed.clone()).await;
        table.call(stack, "server_stop", json!({}), changed.clone()).await;
        table.call(stack, "server_start", json!({}), changed).await;

        let present = json!({ "download": { "state": "already_downloaded" } });
        table.call(stack, "download_model (present)", model, present).await;
        // The double's download is done when it has been asked after twice.
        table.call(stack, "download_model (two polls)", new.clone(), json!({})).await;
        let status = table.call(stack, "download_status", new, json!({})).await;
        assert_eq!(status["downloads"][0]["state"], "completed", "{status}");
    }
}

/// Each session is timed once it has had `turns` turns.
async fn sessions(stack: &Stack, table: &mut Table, turns: usize) {
    for _ in 0..RUNS {
        let started = table.call(stack, "session_start", json!({ "model": CHAT }), json!({})).await;
        let session = json!({ "session_id": started["session_id"] });
        let send = with(&session, json!({ "message": TEN_WORDS }));
        for _ in 1..turns {
            stack.client.call("session_send", send.clone()).await;
        }
        let heard = json!({ "output": format!("Heard {} messages — ✓", 2 * turns - 1) });
        table.call(stack, "session_send", send, heard).await;
        let count = json!({ "turn_count": turns });
        table.call(stack, "session_get", session.clone(), count.clone()).await;
        table.call(stack, "session_get (full)", with(&session, json!({ "full": true })), count).await;
        let compacted = table.call(stack, "session_compact", session.clone(), json!({})).await;
        assert!(text(&compacted["output"]).starts_with("Heard"), "{compacted}");
        table.call(stack, "session_delete", session, json!({ "deleted": 1 })).await;
    }
}

/// `words` is both the prompt and the answer, which comes a word at a time.
async fn single_calls(stack: &Stack, table: &mut Table, double: &ModelServer, words: &str, texts: usize) {
    let words = words.trim_end();
    for _ in 0..RUNS {
        double.engine().steps.extend([Step::Say(words.into()), Step::Say(words.into())]);
        let ask = json!({ "model": CHAT, "prompt": words });
        let answered = table.call(stack, "chat", ask.clone(), json!({})).await;
        let started = table.time("task_start", stack.client.call("task_start", ask)).await;
        for task in [answered, started] {
            assert!(stack.client.finish(&task).await["output"] == words, "{task}");
        }
        let embed = json!({ "model": EMBEDDING, "texts": vec![TEN_WORDS.repeat(20); texts] });
        table.call(stack, "embed", embed, json!({ "dimensions": 26 })).await;
    }
}
