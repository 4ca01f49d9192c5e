//! The files that pages load.

use axum::{Router, http::header, routing::get};

use crate::state::Gateway;

macro_rules! asset {
    ($name:literal, $kind:literal) => {
        ($name, $kind, include_bytes!(concat!("../../assets/", $name)).as_slice())
    };
}

const ALL: [(&str, &str, &[u8]); 10] = [
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("console.css", "text/css; charset=utf-8"),
    asset!("console.js", "text/javascript"),
    asset!("forms.js", "text/javascript"),
    asset!("push.js", "text/javascript"),
    asset!("worker.js", "text/javascript"),
    asset!("manifest.json", "application/manifest+json"),
    asset!("icon.svg", "image/svg+xml"),
    asset!("icon-192.png", "image/png"),
    asset!("icon-512.png", "image/png"),
];

pub fn routes() -> Router<Gateway> {
    ALL.into_iter().fold(Router::new(), |routes, (name, kind, body)| {
        let headers = [(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=600")];
        // It lets the service worker open the console's pages.
        routes.route(&format!("/assets/{name}"), get((headers, [("service-worker-allowed", "/")], body)))
    })
}
