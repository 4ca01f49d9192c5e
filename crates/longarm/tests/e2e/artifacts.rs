//! Images travel beside a result, as byte streams.

use longarm_testkit::{
    harness::{Stack, text, until},
    mcp_server::{add, answer, offer},
};
use serde_json::{Value, json};

/// Of `3 * groups` bytes.
fn image(digit: &str, groups: usize) -> Value {
    json!({ "type": "image", "data": digit.repeat(4 * groups), "mimeType": "image/png" })
}

async fn with_server(images: &[Value]) -> Stack {
    let stack = Stack::start().await;
    offer(&stack.device, ["greet".to_owned()]);
    answer(&stack.device, json!({ "content": images }));
    add(&stack.device, &["--trusted"]).await;
    stack
}

async fn call(stack: &Stack) -> Value {
    stack.client.call("mcp_call_tool", json!({ "server": "local", "tool": "greet", "wait_seconds": 0 })).await
}

async fn assert_shows(stack: &Stack, task: &Value, images: &[Value]) {
    stack.client.completed(task).await;
    let whole = stack.client.call_whole("task_status", json!({ "task_id": task["task_id"] })).await;
    assert!(whole["content"].as_array().unwrap()[1..] == *images, "{}", whole["structuredContent"]);
}

#[tokio::test]
async fn a_tasks_images_arrive_whole_and_in_order_and_stay_when_the_device_has_gone() {
    let images = [image("B", 700_000), image("C", 1), image("D", 100_000)];
    let mut stack = with_server(&images).await;
    let task = call(&stack).await;
    assert_shows(&stack, &task, &images).await;
    stack.take_device_offline().await;
    assert_shows(&stack, &task, &images).await;
    assert_eq!(stack.gateway.database.count("SELECT count(*) FROM artifacts").await, 3);
}

#[tokio::test]
async fn images_that_were_not_yet_stored_outlive_a_crash_of_both_ends() {
    let images = [image("B", 1_000), image("C", 300_000)];
    let mut stack = with_server(&images).await;
    let database = stack.gateway.database.clone();
    let outage = "
        CREATE SEQUENCE tries;
        CREATE FUNCTION outage() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            PERFORM nextval('tries');
            RAISE disk_full;
        END $$;
        CREATE TRIGGER outage BEFORE INSERT ON artifacts FOR EACH ROW WHEN (length(NEW.content) > 3000) EXECUTE FUNCTION outage()";
    database.execute(outage).await;
    let task = call(&stack).await;
    until("storing fails", async || database.count("SELECT count(*) FROM tries WHERE is_called").await == 1)
        .await;
    assert_ne!(text(&stack.client.status(&task).await["status"]), "completed");

    stack.take_device_offline().await;
    stack.gateway.crash().await;
    database.execute("DROP TRIGGER outage ON artifacts").await;
    stack.bring_device_online().await;
    assert_shows(&stack, &task, &images).await;
    assert_eq!(stack.device.lines("calls").len(), 1);
}
