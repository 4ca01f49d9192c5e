//! Any file out: by its `download_url`, and by its resource link.

use base64::prelude::*;
use longarm_testkit::harness::{ACCOUNT, Browser, Stack, assert_has, text};
use serde_json::{Value, json};

fn noise(size: usize) -> Vec<u8> {
    (0..size).map(|place| ((place * place) >> 3) as u8).collect()
}

async fn read(stack: &Stack, path: &str) -> Value {
    stack.client.call_whole("file_read", json!({ "workspace_id": stack.workspace_id, "path": path })).await
}

#[tokio::test]
async fn a_binary_file_is_downloaded_whole_or_in_parts_and_can_be_attached() {
    let (stack, bytes, path) = (Stack::start().await, noise(5_000_000), "out/für \"alle\" #1&2.zip");
    stack.device.write(path, &bytes);
    let result = read(&stack, path).await;
    assert_has(
        &result["structuredContent"],
        json!({ "size": 5_000_000, "mime_type": "application/zip", "error": null }),
    );
    let (url, link) = (text(&result["structuredContent"]["download_url"]), &result["content"][1]);
    assert_has(link, json!({ "type": "resource_link", "name": "für \"alle\" #1&2.zip", "size": 5_000_000 }));
    let resource = stack.client.rpc("resources/read", json!({ "uri": link["uri"] })).await;
    assert!(BASE64_STANDARD.decode(text(&resource["result"]["contents"][0]["blob"])).unwrap() == bytes);

    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let whole = browser.request("GET", &url).send().await.unwrap();
    assert_eq!(
        whole.headers()["content-disposition"],
        "attachment; filename=\"f_r _alle_ _1_2.zip\"; filename*=UTF-8''f%C3%BCr%20%22alle%22%20%231%262%2Ezip"
    );
    let tag = whole.headers()["etag"].clone();
    assert!(whole.bytes().await.unwrap() == bytes);
    for (range, known, status, expected) in [
        ("bytes=10-19", tag.to_str().unwrap(), 206, 10..20),
        ("bytes=4999990-", tag.to_str().unwrap(), 206, 4_999_990..5_000_000),
        ("bytes=-9999999", tag.to_str().unwrap(), 206, 0..5_000_000),
        ("bytes=5000000-", tag.to_str().unwrap(), 416, 0..0),
        ("bytes=10-19", "\"older\"", 200, 0..5_000_000),
        ("lines=1-2", tag.to_str().unwrap(), 200, 0..5_000_000),
    ] {
        let part = browser
            .request("GET", &url)
            .header("range", range)
            .header("if-range", known)
            .send()
            .await
            .unwrap();
        assert_eq!(part.status(), status, "{range}");
        assert!(part.bytes().await.unwrap() == bytes[expected], "{range}");
    }
}

#[tokio::test]
async fn every_file_has_an_address_and_none_is_served_as_a_page_or_a_script() {
    let stack = Stack::start().await;
    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let files: [(_, &[u8]); 4] =
        [("a.html", b"<script>"), ("a.js", b"run()"), ("empty.svg", b""), ("old.txt", b"caf\xe9")];
    files.iter().for_each(|(path, bytes)| stack.device.write(path, bytes));
    let several = stack.call("file_read", json!({ "paths": files.map(|(path, _)| path) })).await;
    for ((path, bytes), listed) in files.iter().zip(several["files"].as_array().unwrap()) {
        assert_eq!(read(&stack, path).await["structuredContent"]["download_url"], listed["download_url"]);
        let download = browser.request("GET", &text(&listed["download_url"])).send().await.unwrap();
        assert_eq!(download.headers()["content-type"], "application/octet-stream");
        assert_eq!(download.bytes().await.unwrap(), bytes);
    }
    assert!(
        text(&read(&stack, "old.txt").await["structuredContent"]["error"]["message"])
            .contains("legacy code page")
    );
    assert!(read(&stack, ".").await["structuredContent"]["download_url"].is_null());
}

#[tokio::test]
async fn a_download_needs_the_owner_and_stays_in_the_workspace() {
    let stack = Stack::start().await;
    stack.device.write("a.bin", [0]);
    stack.device.write("../outside.txt", "private");
    stack.gateway.add_account("other").await;
    let result = read(&stack, "a.bin").await;
    let (url, uri) = (text(&result["structuredContent"]["download_url"]), text(&result["content"][1]["uri"]));
    assert_eq!(Browser::new(&stack.gateway.url).get(&url).await.url.path(), "/sign-in");
    assert_eq!(Browser::signed_in(&stack.gateway.url, "other").await.get(&url).await.status, 404);
    let owner = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    assert_eq!(owner.get(&url.replace("a.bin", "../outside.txt")).await.status, 403);

    let (other, unscoped) =
        (stack.gateway.client("other").await, stack.gateway.client_with(ACCOUNT, "agents").await);
    for (client, code) in [(other, "not_found"), (unscoped, "not_allowed")] {
        assert_eq!(client.rpc("resources/read", json!({ "uri": uri })).await["error"]["data"]["code"], code);
    }
    let huge = std::fs::File::options().write(true).open(stack.device.folder.join("a.bin")).unwrap();
    huge.set_len(33 << 20).unwrap();
    assert!(
        text(&stack.client.rpc("resources/read", json!({ "uri": uri })).await["error"]["message"])
            .contains(&url)
    );
    huge.set_len(17 << 30).unwrap();
    owner.get(&url).await.assert_shows(413, "limit of 16 GB");
}

#[tokio::test]
async fn a_file_that_changes_meanwhile_breaks_its_download() {
    let stack = Stack::start().await;
    let file = std::fs::File::create(stack.device.folder.join("big.bin")).unwrap();
    file.set_len(256 << 20).unwrap();
    let url = text(&read(&stack, "big.bin").await["structuredContent"]["download_url"]);
    let browser = Browser::signed_in(&stack.gateway.url, ACCOUNT).await;
    let download = browser.request("GET", &url).send().await.unwrap();
    std::io::Write::write_all(&mut &file, b"changed").unwrap();
    assert!(download.bytes().await.is_err_and(|error| !error.is_timeout()));
}
