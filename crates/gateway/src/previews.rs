//! Serves previews: pages that an agent wrote, each on an origin of its own, to their owner alone.

mod blocked;
mod door;
mod headers;
mod policy;
mod upstream;

use std::{sync::Arc, time::Duration};

use askama::Template;
use axum::{
    body::Body,
    extract::{Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
pub use door::entrance;
use futures_util::StreamExt;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use longarm_protocol::{Code, Error, Result};
pub use upstream::ask_about;

use self::{door::Pass, upstream::Upstreams};
use crate::{http::status_of, state::Gateway, web::Page};

/// How soon a connection that stays open ends after its browser was signed out.
const RECHECK_EVERY: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Previewer {
    gateway: Gateway,
    upstreams: Arc<Upstreams>,
}

/// It can load nothing, since every address of its origin is the preview's.
#[derive(Template)]
#[template(path = "preview_error.html")]
struct ErrorPage<'a> {
    error: Error,
    console: &'a str,
}

/// Takes the requests for a preview's origin, and leaves the others to `next`.
pub async fn divert(State(previewer): State<Previewer>, request: Request, next: Next) -> Response {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let Some(origin) = host.and_then(|host| previewer.gateway.preview_origins.named_by(host)) else {
        return next.run(request).await;
    };
    Box::pin(previewer.serve(origin, request)).await.unwrap_or_else(|error| {
        let headers = [(header::CACHE_CONTROL, "no-store"), (header::X_FRAME_OPTIONS, "DENY")];
        (status_of(error.code), headers, Page(ErrorPage { error, console: &previewer.gateway.public_url }))
            .into_response()
    })
}

impl Previewer {
    pub fn new(gateway: Gateway) -> Self {
        Self { upstreams: Arc::new(Upstreams::new(&gateway)), gateway }
    }

    async fn serve(&self, origin: String, request: Request) -> Result<Response> {
        let (mut parts, body) = request.into_parts();
        let pass = match door::admit(&self.gateway, origin, &mut parts).await? {
            Ok(pass) => pass,
            Err(detour) => return Ok(detour),
        };
        if parts.uri.path() == policy::REPORT_PATH {
            return blocked::note(&self.gateway, &pass, body)
                .await
                .map(|()| StatusCode::NO_CONTENT.into_response());
        }
        let server = self.upstreams.find(pass.preview, door::is_navigation(&parts)).await?;
        let browser = parts.extensions.remove::<OnUpgrade>();
        headers::inward(&mut parts.headers, &pass.origin, server.port);
        let mut response = self.upstreams.send(&server, Request::from_parts(parts, body)).await?;
        let is_upgrade = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        headers::outward(response.headers_mut(), &pass.origin, server.port, is_upgrade);
        policy::impose(response.headers_mut(), &pass.origin, &server.hosts);

        let lapsed = until_lapsed(self.gateway.clone(), pass);
        if is_upgrade {
            let unasked = || Code::Unavailable.because("The server switched protocols unasked.");
            let (browser, server) = (browser.ok_or_else(unasked)?, hyper::upgrade::on(&mut response));
            tokio::spawn(async move {
                tokio::select! {
                    _ = join(browser, server) => {}
                    () = lapsed => {}
                }
            });
        } else if headers::is_event_stream(response.headers()) {
            response = response.map(|body| Body::from_stream(body.into_data_stream().take_until(lapsed)));
        }
        Ok(response)
    }
}

async fn join(browser: OnUpgrade, server: OnUpgrade) -> Option<(u64, u64)> {
    let (browser, server) = tokio::try_join!(browser, server).ok()?;
    tokio::io::copy_bidirectional(&mut TokioIo::new(browser), &mut TokioIo::new(server)).await.ok()
}

async fn until_lapsed(gateway: Gateway, pass: Pass) {
    let holds = async {
        loop {
            tokio::time::sleep(RECHECK_EVERY).await;
            if pass.has_lapsed(&gateway).await {
                break;
            }
        }
    };
    gateway.stopping.run_until_cancelled(holds).await;
}
