//! The Activity page and its export.

use longarm_testkit::harness::{ACCOUNT, Browser, Gateway, Page, until};
use serde_json::json;

use super::start;

#[tokio::test]
async fn a_failure_counts_once_and_belongs_to_its_computer() {
    let (stack, browser) = start().await;
    stack.call("file_read", json!({ "path": "missing.txt" })).await;
    let turn = stack.submit(&stack.peer().await, "[[wait go]][[fail broken]]").await;
    stack.device.write("go", "");
    stack.client.wait_for(&turn, "failed").await;
    stack.client.status(&turn).await;

    let filter = format!("outcome=failed&device={}", stack.device.id);
    browser.get(&format!("/activity?{filter}")).await.assert_shows(200, "<strong>2</strong> calls");
    browser.get("/activity").await.assert_shows(200, "<strong>2</strong> failed");
    let csv = browser.get(&format!("/activity.csv?{filter}")).await.html;
    let tools = Vec::from_iter(csv.lines().skip(1).map(|line| line.split(',').nth(1).unwrap()));
    assert_eq!(tools, ["\"agent_send_peer\"", "\"file_read\""]);
}

#[tokio::test]
async fn a_day_ends_at_the_browsers_own_midnight() {
    let gateway = Gateway::start(&[]).await;
    let session = Browser::cookies_at_sign_in(&gateway.url, ACCOUNT).await;
    let session = Vec::from_iter(session.iter().map(|line| line.split(';').next().unwrap())).join("; ");
    let seed = "INSERT INTO audit (id, account_id, at, micros, tool)
        SELECT (lpad(to_hex(extract(epoch FROM at)::bigint * 1000), 12, '0') || '70008000000000000000')::uuid, id, at, 1, 'chat'
        FROM accounts, (VALUES (timestamptz '2099-01-10 20:00Z')) moment(at)";
    gateway.database.execute(seed).await;
    for (zone, shown) in [("Europe/Berlin", "Jan 10, 21:00 CET"), ("Asia/Tokyo", "No calls match")] {
        let request = Browser::new(&gateway.url).request("GET", "/activity?until=2099-01-10");
        Page::of(request.header("cookie", format!("{session}; longarm_zone={zone}")))
            .await
            .assert_shows(200, shown);
    }
}

#[tokio::test]
async fn a_rare_record_is_found_behind_more_than_one_search_looks_at() {
    let gateway = Gateway::start(&[]).await;
    let browser = Browser::signed_in(&gateway.url, ACCOUNT).await;
    let seed = "INSERT INTO audit (id, account_id, at, micros, tool)
        SELECT (lpad(to_hex(extract(epoch FROM now())::bigint * 1000 - 1000), 12, '0') || '70008' || lpad(to_hex(n), 15, '0'))::uuid,
               id, now(), 1, CASE n WHEN 1 THEN 'embed' ELSE 'chat' END
        FROM accounts, generate_series(1, 20100) n";
    gateway.database.execute(seed).await;
    let first = browser.get("/activity?tool=embed").await;
    first.assert_shows(200, "There may be older matches");
    first.assert_shows(200, "only the latest are counted");
    browser.get("/activity").await.assert_shows(200, "<strong>20,100</strong> calls");
    let older = browser.get(&format!("/activity?tool=embed&before={}", first.between("before=", "\""))).await;
    assert!(older.html.matches("<time").count() == 1 && !older.html.contains("Older calls"));
    assert_eq!(browser.get("/activity.csv?tool=embed").await.html.lines().count(), 2);
    assert_eq!(browser.get("/activity.csv").await.html.lines().count(), 20_101);
}

#[tokio::test]
async fn leaving_the_activity_page_while_the_database_is_slow_loses_no_record() {
    let gateway = Gateway::start(&[]).await;
    let (browser, client) = (Browser::signed_in(&gateway.url, ACCOUNT).await, gateway.client(ACCOUNT).await);
    let mut slow = gateway.database.connect().await;
    sqlx::raw_sql("BEGIN; LOCK audit").execute(&mut slow).await.unwrap();
    client.call("list_devices", json!({})).await;

    // The page writes the waiting record before it reads.
    let is_held_up = "SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE 'INSERT INTO audit%'";
    tokio::select! {
        page = browser.get("/activity") => panic!("it did not wait: {page:?}"),
        () = until("the record is held up", async || gateway.database.count(is_held_up).await > 0) => {}
    }
    browser.get("/healthz").await;
    sqlx::raw_sql("COMMIT").execute(&mut slow).await.unwrap();
    until("it is written", async || gateway.database.count("SELECT count(*) FROM audit").await == 1).await;
}
