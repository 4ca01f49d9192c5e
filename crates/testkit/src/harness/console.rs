//! What tests do in the console, beyond loading pages and sending forms.

use serde::Deserialize;

use super::{Browser, Page};

impl Browser {
    /// Adds a notification channel for every event. `more` are further fields of the form.
    pub async fn add_channel(&self, kind: &str, address: &str, more: &[(&str, &str)]) -> Page {
        let fields =
            [("kind", kind), ("address", address), ("approval", "on"), ("ended", "on"), ("offline", "on")];
        self.post("/notifications", &[&fields, more].concat()).await
    }

    /// Follows a page's live region, as its script does.
    pub async fn watch(&self, path: &str) -> LivePage {
        let response = self.request("GET", path).header("accept", "text/event-stream").send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        LivePage { response, unread: Vec::new(), lines: Vec::new() }
    }
}

impl Page {
    /// What stands between the first `before` and the next `after`.
    #[track_caller]
    pub fn between(&self, before: &str, after: &str) -> String {
        let found = self.html.split_once(before).and_then(|(_, rest)| rest.split_once(after));
        found.unwrap_or_else(|| panic!("no {before}…{after} in {self:?}")).0.into()
    }

    /// The page with only its first form that holds `text`, for [`Browser::submit`].
    #[track_caller]
    pub fn form(&self, text: &str) -> Self {
        let mut forms =
            self.html.split("<form").skip(1).filter_map(|rest| Some(rest.split_once("</form>")?.0));
        let form = forms
            .find(|form| form.contains(text))
            .unwrap_or_else(|| panic!("no form with {text} in {self:?}"));
        Self { html: format!("<form{form}</form>"), ..self.clone() }
    }

    /// The first text that has a copy button.
    #[track_caller]
    pub fn copyable(&self) -> String {
        self.between(r#"class="copy"><code>"#, "<")
    }
}

pub struct LivePage {
    response: reqwest::Response,
    unread: Vec<u8>,
    lines: Vec<String>,
}

#[derive(Deserialize)]
struct Change {
    keep: usize,
    lines: Vec<String>,
}

impl LivePage {
    pub fn html(&self) -> String {
        self.lines.join("\n")
    }

    /// Waits until the region holds `text`. False if the stream ends first.
    pub async fn shows(&mut self, text: &str) -> bool {
        while !self.html().contains(text) {
            let Some(chunk) = self.response.chunk().await.expect(text) else { return false };
            self.unread.extend(chunk);
            let whole = self.unread.iter().rposition(|&byte| byte == b'\n').unwrap_or(0);
            let events = String::from_utf8(self.unread.drain(..whole).collect()).unwrap();
            for data in events.lines().filter_map(|line| line.strip_prefix("data:")) {
                let change: Change = serde_json::from_str(data).unwrap();
                self.lines.splice(change.keep.., change.lines);
            }
        }
        true
    }
}
