//! JSON over HTTP, trusting no status: each of these servers can put an error inside a 200.

use std::{io, sync::OnceLock, time::Duration};

use futures_util::{Stream, StreamExt, TryStreamExt, future, stream::BoxStream};
use longarm_machine::{json_text, time_limit::within};
use reqwest::{Client, Method, Response, header::CONTENT_TYPE, redirect};
use serde_json::Value;
use sse_stream::SseStream;
use tokio_util::{bytes::Bytes, io::StreamReader};

use super::{count, text};
use crate::Address;

const CONNECTING: Duration = Duration::from_secs(3);
/// For requests that make the server do no work.
const LOOKING_UP: Duration = Duration::from_secs(10);
/// For a load, or for the first token: a large prompt on a CPU, behind other people's.
pub const WORKING: Duration = Duration::from_secs(3600);

pub type Outcome<T> = Result<T, Fault>;

#[derive(Debug)]
pub enum Fault {
    Unreachable,
    Silent,
    /// The reply stopped before its last event.
    Cut,
    /// The reply is not what this kind of server sends.
    Garbled,
    Refused {
        status: u16,
        message: String,
        prompt_tokens: Option<u32>,
    },
}

impl Fault {
    pub fn refused(message: impl Into<String>) -> Self {
        Self::Refused { status: 200, message: message.into(), prompt_tokens: None }
    }

    /// Only llama-server gives this a type of its own, so the wording has to do.
    pub fn is_overflow(&self) -> bool {
        const SIGNS: [&str; 5] =
            ["context length", "context size", "context window", "n_keep", "too large to process"];
        matches!(self, Self::Refused { message, .. } if SIGNS.iter().any(|sign| message.to_lowercase().contains(sign)))
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        match (error.is_connect(), error.is_timeout()) {
            (true, _) => Self::Unreachable,
            (_, true) => Self::Silent,
            _ => Self::Cut,
        }
    }
}

pub struct Endpoint {
    address: Address,
    client: OnceLock<Option<Client>>,
}

impl Endpoint {
    pub fn new(address: &Address) -> Self {
        Self { address: address.clone(), client: OnceLock::new() }
    }

    fn build_client(&self) -> Option<Client> {
        // Prompts go to this address and nowhere else.
        let client =
            Client::builder().no_proxy().redirect(redirect::Policy::none()).connect_timeout(CONNECTING);
        // llama-server closes kept connections without notice, and a chat that meets that cannot be sent again.
        let client = client.pool_max_idle_per_host(0);
        // Reading the system's certificates is slow, and fails where there are none.
        if self.address.url.scheme() == "http" { client.tls_certs_only([]) } else { client }.build().ok()
    }

    pub async fn get(&self, path: &str) -> Outcome<Value> {
        self.call(Method::GET, path, None, LOOKING_UP).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Outcome<Value> {
        self.call(Method::POST, path, Some(body), WORKING).await
    }

    /// A reply of server-sent events.
    pub async fn events(&self, path: &str, body: &Value) -> Outcome<Frames> {
        let response = self.open(path, body).await?;
        if !response
            .headers()
            .get(CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
        {
            return Err(whole(response).await.err().unwrap_or(Fault::Garbled));
        }
        let events = SseStream::from_bytes_stream(lines_of(response).map_ok(Bytes::from));
        Ok(Frames(events.try_filter_map(|event| future::ok(event.data)).map_err(|_| Fault::Cut).boxed()))
    }

    /// A reply of one JSON object a line.
    pub async fn lines(&self, path: &str, body: &Value) -> Outcome<Frames> {
        Ok(Frames(lines_of(self.open(path, body).await?).map_err(|_| Fault::Cut).boxed()))
    }

    async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&Value>,
        patience: Duration,
    ) -> Outcome<Value> {
        let sending = self.request(method, path, body)?.send();
        within(patience, async { whole(sending.await?).await }).await.map_err(|_| Fault::Silent)?
    }

    async fn open(&self, path: &str, body: &Value) -> Outcome<Response> {
        let sending = self.request(Method::POST, path, Some(body))?.send();
        let response = within(WORKING, sending).await.map_err(|_| Fault::Silent)??;
        if !response.status().is_success() {
            return Err(whole(response).await.err().unwrap_or(Fault::Garbled));
        }
        Ok(response)
    }

    fn request(&self, method: Method, path: &str, body: Option<&Value>) -> Outcome<reqwest::RequestBuilder> {
        let client = self.client.get_or_init(|| self.build_client()).as_ref().ok_or(Fault::Unreachable)?;
        let mut request = client.request(method, format!("{}{path}", self.address.base()));
        if let Some(key) = &self.address.api_key {
            request = request.bearer_auth(key);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        Ok(request)
    }
}

/// The JSON objects of a streamed reply. Dropping it closes the connection, which stops the model.
pub struct Frames(BoxStream<'static, Outcome<String>>);

impl Frames {
    pub async fn next(&mut self) -> Outcome<Option<Value>> {
        loop {
            let frame = within(WORKING, self.0.try_next()).await.map_err(|_| Fault::Silent)??;
            match frame.as_deref().map(str::trim) {
                None | Some("[DONE]") => return Ok(None),
                Some("") => {}
                Some(json) => return parse(200, json).map(Some),
            }
        }
    }
}

fn lines_of(response: Response) -> impl Stream<Item = io::Result<String>> {
    let bytes = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
    json_text::lines(bytes).map(|line| line?.into_text())
}

async fn whole(response: Response) -> Outcome<Value> {
    parse(response.status().as_u16(), &json_text::decode(&response.bytes().await?))
}

fn parse(status: u16, json: &str) -> Outcome<Value> {
    let value: Value = serde_json::from_str(json).unwrap_or_default();
    let error = &value["error"];
    if !error.is_null() || status >= 300 {
        let message = [text(error), text(&error["message"])].into_iter().find(|message| !message.is_empty());
        let message = message.map_or_else(|| format!("HTTP {status}, with no reason"), str::to_owned);
        return Err(Fault::Refused { status, message, prompt_tokens: count(&error["n_prompt_tokens"]) });
    }
    if value.is_object() { Ok(value) } else { Err(Fault::Garbled) }
}
