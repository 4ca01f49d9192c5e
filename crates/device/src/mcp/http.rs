//! The requests of Streamable HTTP. rmcp's own client parses the replies itself, and takes only valid Unicode.

use std::{
    collections::{BTreeMap, HashMap},
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use futures_util::{
    StreamExt, TryStreamExt, future,
    stream::{self, BoxStream},
};
use longarm_machine::json_text::{self, MAX_LINE_BYTES};
use longarm_protocol::budget;
use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue},
};
use rmcp::{
    model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage},
    transport::{
        common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_SESSION_ID},
        streamable_http_client::{StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse},
    },
};
use serde_json::json;
use sse_stream::{Sse, SseStream};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::{bytes::Bytes, io::StreamReader};

use super::screen::{Screen, unreadable};

type Outcome<T> = Result<T, StreamableHttpError<reqwest::Error>>;
type Events = BoxStream<'static, Result<Sse, sse_stream::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    screen: Screen,
}

impl Client {
    pub fn new(url: &url::Url, headers: &BTreeMap<String, String>, screen: Screen) -> anyhow::Result<Self> {
        let headers = headers.iter().map(|(name, value)| anyhow::Ok((name.parse()?, value.parse()?)));
        let http = reqwest::Client::builder()
            .default_headers(headers.collect::<anyhow::Result<_>>()?)
            // The headers hold credentials for this address alone.
            .redirect(reqwest::redirect::Policy::none());
        // Plain HTTP means a server nearby: no proxy can reach it, and no certificates need loading.
        let http = if url.scheme() == "http" { http.no_proxy().tls_certs_only([]) } else { http }.build()?;
        Ok(Self { http, screen })
    }

    fn request(&self, method: Method, uri: &str, headers: Headers) -> RequestBuilder {
        let request = self.http.request(method, uri).headers(headers.into_iter().collect());
        request.header(ACCEPT, "text/event-stream, application/json")
    }

    fn events(&self, response: Response, asked: Option<RequestId>) -> Events {
        let mut event_bytes = 0;
        let lines = json_text::lines(body(response)).map(move |line| {
            let line = line?.into_text()?;
            event_bytes = if line.trim_ascii().is_empty() { 0 } else { event_bytes + line.len() };
            match event_bytes {
                ..=MAX_LINE_BYTES => Ok(Bytes::from(line)),
                _ => Err(io::Error::from(io::ErrorKind::FileTooLarge)),
            }
        });
        let (screen, skipped_some) = (self.screen.clone(), Arc::new(AtomicBool::new(false)));
        // Left without an answer, rmcp would ask for the rest of the stream for ever.
        let at_the_end = stream::iter(asked.clone()).filter_map({
            let skipped_some = skipped_some.clone();
            move |id| {
                future::ready(
                    skipped_some.load(Ordering::Relaxed).then(|| Ok(failure(&"it is not JSON-RPC", id))),
                )
            }
        });
        let screened = move |event: Result<Sse, _>| match (event, &asked) {
            (Ok(mut event), _) => {
                let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
                if let Some(data) = event.data.take().filter(|data| is_message && !data.is_empty()) {
                    event.data = screen.pass(&data, asked.as_ref());
                    skipped_some.fetch_or(event.data.is_none(), Ordering::Relaxed);
                }
                Ok(event)
            }
            (Err(error), Some(id)) if !is_broken_off(&error) => Ok(failure(&error, id.clone())),
            (Err(error), _) => Err(error),
        };
        SseStream::from_bytes_stream(lines).map(screened).chain(at_the_end).boxed()
    }
}

impl StreamableHttpClient for Client {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _token: Option<String>,
        headers: Headers,
    ) -> Outcome<StreamableHttpPostResponse> {
        let response = send(self.request(Method::POST, &uri, headers).json(&message), session).await?;
        let (status, session) = (response.status(), header(&response, HEADER_SESSION_ID).map(str::to_owned));
        let asked = match message {
            ClientJsonRpcMessage::Request(request) if status != StatusCode::ACCEPTED => request.id,
            _ if status.is_success() => return Ok(StreamableHttpPostResponse::Accepted),
            _ => return Err(refusal(status, &whole(response).await?)),
        };
        if status.is_success() && is_event_stream(&response) {
            return Ok(StreamableHttpPostResponse::Sse(self.events(response, Some(asked)), session));
        }
        let text = whole(response).await?;
        // Whatever id it gives, no other answer will come.
        let answer = match serde_json::from_str(&text) {
            Ok(ServerJsonRpcMessage::Error(refused)) => {
                ServerJsonRpcMessage::error(refused.error, Some(asked))
            }
            _ if !status.is_success() => return Err(refusal(status, &text)),
            Ok(ServerJsonRpcMessage::Response(answer)) => {
                ServerJsonRpcMessage::response(answer.result, asked)
            }
            Ok(_) => unreadable(&"it has no result", asked),
            Err(error) => unreadable(&error, asked),
        };
        Ok(StreamableHttpPostResponse::Json(answer, session))
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _token: Option<String>,
        headers: Headers,
    ) -> Outcome<Events> {
        let request = self.request(Method::GET, &uri, headers);
        let response =
            send(with_header(request, HEADER_LAST_EVENT_ID, last_event.as_deref()), session).await?;
        match response.status() {
            status if status.is_success() && is_event_stream(&response) => Ok(self.events(response, None)),
            status if status.is_server_error() => Err(refusal(status, "")),
            _ => Err(StreamableHttpError::ServerDoesNotSupportSse),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Outcome<()> {
        self.http.delete_session(uri, session, token, headers).await
    }
}

async fn send(request: RequestBuilder, session: Option<Arc<str>>) -> Outcome<Response> {
    let response = with_header(request, HEADER_SESSION_ID, session.as_deref()).send().await?;
    if session.is_some() && response.status() == StatusCode::NOT_FOUND {
        return Err(StreamableHttpError::SessionExpired);
    }
    Ok(response)
}

fn with_header(request: RequestBuilder, name: &str, value: Option<&str>) -> RequestBuilder {
    value.into_iter().fold(request, |request, value| request.header(name, value))
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE.as_str())
        .is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM_MIME_TYPE))
}

fn body(response: Response) -> impl AsyncRead + Unpin {
    // The address can carry a key.
    StreamReader::new(response.bytes_stream().map_err(|error| io::Error::other(error.without_url())))
}

async fn whole(response: Response) -> Outcome<String> {
    let mut bytes = Vec::new();
    if body(response).take(MAX_LINE_BYTES as u64 + 1).read_to_end(&mut bytes).await? > MAX_LINE_BYTES {
        return Err(StreamableHttpError::ResponseBodyTooLarge { max_size: MAX_LINE_BYTES });
    }
    Ok(json_text::decode(&bytes))
}

fn failure(cause: &dyn ToString, id: RequestId) -> Sse {
    Sse::default().data(json!(unreadable(cause, id)).to_string())
}

fn is_broken_off(error: &sse_stream::Error) -> bool {
    let sse_stream::Error::Body(cause) = error else { return false };
    cause.downcast_ref::<io::Error>().is_none_or(|cause| cause.kind() != io::ErrorKind::FileTooLarge)
}

fn refusal(status: StatusCode, text: &str) -> StreamableHttpError<reqwest::Error> {
    StreamableHttpError::UnexpectedServerResponse(
        format!("HTTP {status}: {}", budget::brief(text, 500)).into(),
    )
}
