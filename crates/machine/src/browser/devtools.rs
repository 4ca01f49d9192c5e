//! Chrome's DevTools protocol over a pipe, for one page.

use std::time::Duration;

use futures_util::StreamExt;
use longarm_protocol::{Code, Error, Result, budget, refuse};
use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::{Instant, timeout, timeout_at},
};
use tokio_util::{
    codec::{AnyDelimiterCodec, FramedRead},
    task::AbortOnDropHandle,
};

use super::watch::Watch;
use crate::process::{Pipes, Reader, Writer};

/// A screenshot is one message.
const MAX_MESSAGE_BYTES: usize = 64 << 20;
const KEPT_ERRORS: u64 = 16 << 10;

/// A page that has loaded and has asked for nothing for this long is taken to be drawn.
const QUIET: Duration = Duration::from_millis(400);

/// A page that polls is never quiet.
const AFTER_LOADING: Duration = Duration::from_secs(5);

pub struct DevTools {
    pub watch: Watch,
    input: Writer,
    messages: FramedRead<Reader, AnyDelimiterCodec>,
    errors: AbortOnDropHandle<Vec<u8>>,
    last_id: u64,
    session: Option<String>,
}

impl DevTools {
    pub fn over(Pipes { stdin, stdout, mut stderr }: Pipes) -> Self {
        let errors = tokio::spawn(async move {
            let mut start = Vec::new();
            let _ = (&mut stderr).take(KEPT_ERRORS).read_to_end(&mut start).await;
            let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
            start
        });
        let codec = AnyDelimiterCodec::new_with_max_length(vec![0], Vec::new(), MAX_MESSAGE_BYTES);
        let (messages, errors) = (FramedRead::new(stdout, codec), AbortOnDropHandle::new(errors));
        Self { watch: Watch::default(), input: stdin, messages, errors, last_id: 0, session: None }
    }

    /// Later calls go to it.
    pub async fn open_page(&mut self) -> Result<()> {
        self.call("Browser.setDownloadBehavior", json!({ "behavior": "deny" })).await?;
        let page = self.call("Target.createTarget", json!({ "url": "about:blank" })).await?;
        let attached = self
            .call("Target.attachToTarget", json!({ "targetId": page["targetId"], "flatten": true }))
            .await?;
        self.watch.frame = page["targetId"].clone();
        self.session = attached["sessionId"].as_str().map(Into::into);
        Ok(())
    }

    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let id = self.send(method, params).await;
        loop {
            let mut message = self.receive().await?;
            if message["id"] != id {
                continue;
            }
            if let Some(error) = message["error"]["message"].as_str() {
                refuse!(Unavailable, "The browser refused {method}: {}.", budget::brief(error, 400));
            }
            return Ok(message["result"].take());
        }
    }

    pub async fn settle(&mut self) -> Result<()> {
        while !self.watch.has_loaded {
            self.receive().await?;
        }
        timeout(AFTER_LOADING, self.until_quiet()).await.unwrap_or(Ok(()))
    }

    async fn until_quiet(&mut self) -> Result<()> {
        loop {
            let quiet_since = self.watch.quiet_since();
            let deadline = quiet_since.unwrap_or_else(Instant::now) + QUIET;
            match timeout_at(deadline, self.receive()).await {
                Ok(message) => drop(message?),
                Err(_) if quiet_since.is_some() => return Ok(()),
                Err(_) => {}
            }
        }
    }

    /// A browser that has gone shows at the next read.
    async fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        let mut message = json!({ "id": self.last_id, "method": method, "params": params });
        if let Some(session) = &self.session {
            message["sessionId"] = session.as_str().into();
        }
        let _ = self.input.write_all(format!("{message}\0").as_bytes()).await;
        self.last_id
    }

    async fn receive(&mut self) -> Result<Value> {
        let Some(Ok(message)) = self.messages.next().await else { return Err(self.gone().await) };
        let message: Value = serde_json::from_str(&crate::json_text::decode(&message)).unwrap_or_default();
        match message["method"].as_str() {
            // It would hold the page until someone answers.
            Some("Page.javascriptDialogOpening") => {
                _ = self.send("Page.handleJavaScriptDialog", json!({ "accept": false })).await
            }
            Some(event) => self.watch.hear(event, &message["params"]),
            None => {}
        }
        Ok(message)
    }

    async fn gone(&mut self) -> Error {
        let said = timeout(Duration::from_millis(300), &mut self.errors)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default();
        let said = String::from_utf8_lossy(&said);
        Code::Unavailable
            .because(format!("The browser ended early. It said: {}", budget::tail(said.trim(), 2_000)))
    }
}
