//! Documents through `file_read` and as attachments. The crate `documents` tests each format.

use longarm_testkit::{
    documents::pdf,
    harness::{Stack, assert_has, code, text, with},
};
use serde_json::{Value, json};

#[tokio::test]
async fn a_pdf_is_paged_with_no_word_lost_and_its_scans_are_images() {
    let stack = Stack::start().await;
    let line = |page, line| format!("Mark{page}x{line} stands in a plain sentence of some length.\n");
    let mut pages =
        Vec::from_iter((1..=12).map(|page| (0..50).map(|number| line(page, number)).collect::<String>()));
    pages[6].clear();
    stack.device.write("report", pdf(&pages));

    let (mut whole, mut images, mut cursor) = (String::new(), 0, Value::Null);
    loop {
        let arguments = json!({ "workspace_id": stack.workspace_id, "path": "report", "cursor": cursor });
        let mut result = stack.client.call_whole("file_read", arguments).await;
        images +=
            result["content"].as_array().unwrap().iter().filter(|block| block["type"] == "image").count();
        assert_eq!(result["structuredContent"]["pages"], 12);
        let link = result["content"].as_array().unwrap().last().unwrap();
        assert_has(link, json!({ "type": "resource_link", "mimeType": "application/pdf" }));
        whole += &text(&result["structuredContent"]["content"]);
        cursor = result["structuredContent"]["cursor"].take();
        if cursor.is_null() {
            break;
        }
    }
    let marks = |text: &str| {
        Vec::from_iter(text.split_whitespace().filter(|word| word.starts_with("Mark")).map(String::from))
    };
    assert_eq!((marks(&whole), images), (marks(&pages.concat()), 1));

    let scan = stack.call("file_read", json!({ "path": "report", "start_line": 7, "line_count": 1 })).await;
    assert_has(&scan, json!({ "start_page": 7, "end_page": 7, "scanned_pages": [7], "more": true }));
    let attach = json!({ "message": "[[attachments]]", "files": ["short.pdf"] });
    stack.device.write("short.pdf", pdf(&["Sales rose"]));
    let turn = stack.client.call("agent_send_peer", with(&stack.peer().await, attach)).await;
    assert!(text(&stack.client.completed(&turn).await["output"]).contains("Sales rose"));
}

#[tokio::test]
async fn a_damaged_document_is_named_and_can_still_be_downloaded() {
    let stack = Stack::start().await;
    stack.device.write("cut.pdf", &pdf(&["Sales rose"])[..40]);
    stack.device.write("cut.docx", b"PK\x03\x04\x14\0\0\0");
    for path in ["cut.pdf", "cut.docx"] {
        let read = stack.call("file_read", json!({ "path": path })).await;
        assert!(code(&read) == "invalid_argument" && read["download_url"].is_string(), "{read}");
        assert!(text(&read["error"]["message"]).contains("damaged"), "{read}");
    }
}
