//! The `/mcp` endpoint: stateless streamable HTTP, for both protocol eras. rmcp's types stay in this module.

pub mod card;
mod events;
mod handler;
mod keep_alive;
mod task_extension;
mod tool_list;

use std::sync::{Arc, OnceLock};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{
        HeaderMap, HeaderValue, StatusCode,
        header::{ACCEPT, CONTENT_LENGTH, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
    routing::any,
};
use handler::Handler;
use longarm_protocol::Code;
use rmcp::transport::{
    StreamableHttpServerConfig, StreamableHttpService,
    streamable_http_server::session::never::NeverSessionManager,
};

use crate::{
    Gateway,
    grants::{self, Caller},
    http::{Refusal, bearer},
};

/// What the HTTP side and the handler share for one request.
struct Exchange {
    caller: Arc<Caller>,
    /// The client can read an event stream, so progress can be sent.
    accepts_stream: bool,
    /// Set when the answer is a list of tools.
    lists_tools: OnceLock<()>,
}

struct Endpoint {
    gateway: Gateway,
    service: StreamableHttpService<Handler, NeverSessionManager>,
}

pub fn routes(gateway: &Gateway) -> Router<Gateway> {
    let handler = Handler(gateway.clone());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config(gateway));
    let endpoint = Arc::new(Endpoint { gateway: gateway.clone(), service });
    let route = any(move |request| async move { endpoint.serve(request).await });
    // Both are served, since a redirect would lose the bearer.
    Router::new().route("/mcp", route.clone()).route("/mcp/", route)
}

fn config(gateway: &Gateway) -> StreamableHttpServerConfig {
    let public = url::Url::parse(&gateway.public_url).expect("checked with the settings");
    let hosts = ["localhost", "127.0.0.1", "::1"].into_iter().chain(public.host_str());
    let with_port = |url: &url::Url| {
        format!(
            "{}://{}:{}",
            url.scheme(),
            url.host_str().unwrap_or_default(),
            url.port_or_known_default().unwrap_or_default()
        )
    };
    StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .with_max_request_body_bytes(gateway.settings.limits.max_body_bytes)
        .with_allowed_hosts(hosts)
        .with_allowed_origins(gateway.settings.allow_origin.iter().chain([&public]).map(with_port))
}

impl Endpoint {
    /// The bearer is checked before anything else: hosts probe with any method, and start sign-in only on a 401.
    async fn serve(self: Arc<Self>, mut request: Request) -> Result<Response, Refusal> {
        let caller = match bearer(request.headers()) {
            Some(token) => grants::authenticate(&self.gateway, token).await?,
            None => None,
        };
        let Some(caller) = caller else { return Ok(challenge()) };
        self.check_length(request.headers())?;

        let accepts_stream = loosen(request.headers_mut());
        let exchange = Arc::new(Exchange { caller, accepts_stream, lists_tools: OnceLock::new() });
        request.extensions_mut().insert(exchange.clone());
        let answer = Box::pin(async move { self.service.handle(request).await.map(Body::new) });
        let response = if accepts_stream { keep_alive::respond(answer).await } else { answer.await };
        Ok(match exchange.lists_tools.get() {
            Some(()) => tool_list::fill(response, exchange.caller.scopes).await,
            None => response,
        })
    }

    fn check_length(&self, headers: &HeaderMap) -> longarm_protocol::Result<()> {
        let limit = self.gateway.settings.limits.max_body_bytes;
        match headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok()) {
            Some(length) if length > limit => Err(Code::TooLarge.because(format!(
                "The request has {length} bytes, over the limit of {limit}. Send less, or split it."
            ))),
            _ => Ok(()),
        }
    }
}

fn challenge() -> Response {
    let body =
        Code::NotAllowed.because("Sign in, or send a token from `longarm token create` as the bearer.");
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, "Bearer")], axum::Json(body)).into_response()
}

/// rmcp insists on an `Accept` that many clients do not send. Returns whether this one asked for event streams.
fn loosen(headers: &mut HeaderMap) -> bool {
    let accepts_stream = headers
        .get_all(ACCEPT)
        .iter()
        .any(|accept| accept.to_str().is_ok_and(|accept| accept.contains("text/event-stream")));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    accepts_stream
}
