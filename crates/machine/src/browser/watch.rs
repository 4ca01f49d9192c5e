//! What a page does while it loads: its errors, its failed requests, and when it has come to rest.

use std::collections::HashMap;

use longarm_protocol::{budget, tools::Screenshot};
use serde_json::Value;
use tokio::time::Instant;

const MOST_LINES: usize = 15;
const LINE_WEIGHT: usize = 700;
const MOST_OPEN_REQUESTS: usize = 10_000;

#[derive(Default)]
pub struct Watch {
    /// The id of the page's own frame.
    pub frame: Value,
    pub seen: Screenshot,
    /// Their addresses, by id.
    open_requests: HashMap<String, String>,
    pub has_loaded: bool,
    last_request: Option<Instant>,
}

impl Watch {
    pub fn quiet_since(&self) -> Option<Instant> {
        self.last_request.filter(|_| self.has_loaded && self.open_requests.is_empty())
    }

    pub fn hear(&mut self, event: &str, details: &Value) {
        let (id, is_own_frame) = (text(&details["requestId"]), details["frameId"] == self.frame);
        match event {
            "Page.lifecycleEvent" if is_own_frame && details["name"] == "init" => self.has_loaded = false,
            "Page.lifecycleEvent" if is_own_frame && details["name"] == "load" => self.has_loaded = true,
            "Network.requestWillBeSent" if self.open_requests.len() < MOST_OPEN_REQUESTS => {
                // The ends of these never come, or come to another target.
                let url = text(&details["request"]["url"]);
                let is_endless =
                    details["type"] == "EventSource" || details["type"] == "Document" && !is_own_frame;
                if !is_endless && details["loaderId"] != "" && url.starts_with("http") {
                    self.open_requests.insert(id.into(), budget::brief(url, LINE_WEIGHT / 2));
                }
            }
            "Network.responseReceived" => self.hear_response(details, is_own_frame),
            "Network.loadingFinished" | "Network.loadingFailed" => {
                let (url, error) = (self.open_requests.remove(id), details["errorText"].as_str());
                self.last_request = Some(Instant::now());
                if let Some((url, error)) = url.zip(error).filter(|_| details["canceled"] != true) {
                    note(&mut self.seen.failed_requests, &format!("{url}: {error}"));
                }
            }
            "Runtime.exceptionThrown" => {
                let thrown = &details["exceptionDetails"];
                note(
                    &mut self.seen.console_errors,
                    &format!("{} {}", text(&thrown["text"]), in_words(&thrown["exception"])),
                );
            }
            "Runtime.consoleAPICalled" if details["type"] == "error" || details["type"] == "assert" => {
                let parts = details["args"].as_array().into_iter().flatten().map(in_words);
                note(&mut self.seen.console_errors, &Vec::from_iter(parts).join(" "));
            }
            _ => {}
        }
    }

    fn hear_response(&mut self, details: &Value, is_own_frame: bool) {
        let (url, status) = (text(&details["response"]["url"]), details["response"]["status"].as_u64());
        if is_own_frame && details["type"] == "Document" {
            self.seen.http_status = status.and_then(|status| status.try_into().ok());
        }
        // The browser asks for an icon by itself.
        if let Some(status @ 400..) = status.filter(|_| !url.ends_with("/favicon.ico")) {
            note(
                &mut self.seen.failed_requests,
                &format!("{}: HTTP {status}", budget::brief(url, LINE_WEIGHT / 2)),
            );
            self.open_requests.remove(text(&details["requestId"]));
            self.last_request = Some(Instant::now());
        }
    }
}

fn note(lines: &mut Vec<String>, line: &str) {
    let line = budget::brief(line.trim(), LINE_WEIGHT);
    if lines.len() < MOST_LINES && !lines.contains(&line) {
        lines.push(line);
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn in_words(object: &Value) -> String {
    match (&object["value"], &object["description"]) {
        (Value::String(words), _) | (_, Value::String(words)) => words.clone(),
        (value, _) => value.to_string(),
    }
}
