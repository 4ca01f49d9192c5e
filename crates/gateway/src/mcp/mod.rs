//! The `/mcp` endpoint: stateless streamable HTTP, for both protocol eras. rmcp's types stay in this module.

mod card;
mod events;
mod files;
mod handler;
mod intake;
mod keep_alive;
mod results;
mod task_extension;
mod tool_list;

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use axum::{
    Router,
    body::Body,
    extract::Request,
    http::{
        HeaderMap, HeaderValue, Method, StatusCode,
        header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
    routing::any,
};
use handler::Handler;
use intake::{Held, Intake};
use longarm_identity::Caller;
use longarm_protocol::Code;
use rmcp::transport::{
    StreamableHttpServerConfig, StreamableHttpService,
    streamable_http_server::session::never::NeverSessionManager,
};
use tower_http::cors::{AllowHeaders, CorsLayer};

use crate::{
    http::{Refusal, bearer},
    oauth,
    state::Gateway,
};

const VERSION: &str = "mcp-protocol-version";
const HANDSHAKE_VERSIONS: [&str; 3] = ["2025-03-26", "2025-06-18", "2025-11-25"];

/// What the HTTP side and the handler share for one request.
struct Exchange {
    caller: Arc<Caller>,
    /// The client can read an event stream, so progress can be sent.
    accepts_stream: bool,
    /// Set when the answer is a list of tools.
    lists_tools: OnceLock<()>,
    _memory: Held,
}

struct Endpoint {
    gateway: Gateway,
    intake: Arc<Intake>,
    service: StreamableHttpService<Handler, NeverSessionManager>,
}

pub fn routes(gateway: &Gateway) -> Router<Gateway> {
    let handler = Handler(gateway.clone());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), config(gateway));
    let intake = Intake::new(gateway.settings.limits.max_body_bytes);
    let endpoint = Arc::new(Endpoint { gateway: gateway.clone(), intake, service });
    let route = any(move |request| async move { endpoint.serve(request).await }).layer(cors(gateway));
    // Both are served, since a redirect would lose the bearer.
    Router::new().route("/mcp", route.clone()).route("/mcp/", route)
}

/// Lets the pages that the operator named call us, and read the challenge that starts their sign-in.
fn cors(gateway: &Gateway) -> CorsLayer {
    let origins = gateway
        .settings
        .allow_origin
        .iter()
        .filter_map(|url| url.origin().ascii_serialization().parse().ok());
    CorsLayer::new()
        .allow_origin(Vec::<HeaderValue>::from_iter(origins))
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers([WWW_AUTHENTICATE])
        .max_age(Duration::from_secs(3600))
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
        self.gateway.signals.check_database()?;
        let caller = match bearer(request.headers()) {
            Some(token) => self.gateway.callers.authenticate(token).await?,
            None => None,
        };
        let Some(caller) = caller else { return Ok(challenge(&self.gateway, &request)) };
        let (body, _memory) = self.intake.read(caller.account_id, std::mem::take(request.body_mut())).await?;
        *request.body_mut() = body.into();

        let accepts_stream = loosen(request.headers_mut());
        let exchange = Arc::new(Exchange { caller, accepts_stream, lists_tools: OnceLock::new(), _memory });
        request.extensions_mut().insert(exchange.clone());
        let answer = Box::pin(async move { self.service.handle(request).await.map(Body::new) });
        let response = if accepts_stream { keep_alive::respond(answer).await } else { answer.await };
        Ok(match exchange.lists_tools.get() {
            Some(()) => tool_list::fill(response, exchange.caller.scopes).await,
            None => response,
        })
    }
}

fn challenge(gateway: &Gateway, request: &Request) -> Response {
    let challenge = oauth::challenge::unauthorized(gateway, request.uri(), request.headers());
    let body =
        Code::NotAllowed.because("Sign in, or send a token from `longarm token create` as the bearer.");
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, challenge)], axum::Json(body)).into_response()
}

/// Mends the headers that rmcp is strict about and clients are not. Returns whether this one asked for event streams.
fn loosen(headers: &mut HeaderMap) -> bool {
    let accepts_stream = headers
        .get_all(ACCEPT)
        .iter()
        .any(|accept| accept.to_str().is_ok_and(|accept| accept.contains("text/event-stream")));
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    // We answer alike in each of these, and some clients name one here and another in `initialize`.
    if headers.get(VERSION).is_some_and(|version| HANDSHAKE_VERSIONS.iter().any(|known| version == known)) {
        headers.remove(VERSION);
    }
    accepts_stream
}
