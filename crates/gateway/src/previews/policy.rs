//! What a browser lets a preview's page do.

use axum::http::{HeaderMap, HeaderValue, header};

pub const REPORT_PATH: &str = "/.longarm/blocked";

/// `hosts` are plain. A policy of the page's own can only narrow this one.
pub fn impose(headers: &mut HeaderMap, origin: &str, hosts: &[String]) {
    // A scheme covers its secure form too.
    let hosts: String = hosts.iter().map(|host| format!(" http://{host} ws://{host}")).collect();
    let own_socket = origin.replacen("http", "ws", 1);
    let policy = format!(
        "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval' {own_socket}{hosts}; form-action 'self'{hosts}; \
         frame-ancestors 'self'; report-uri {REPORT_PATH}"
    );
    let policy = HeaderValue::try_from(policy).unwrap_or(HeaderValue::from_static("default-src 'none'"));
    headers.append(header::CONTENT_SECURITY_POLICY, policy);
    // A stored copy would keep an old policy, or outlive the preview on a port that others get.
    let is_unstored = headers
        .get(header::CACHE_CONTROL)
        .is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("no-store")));
    for (name, value) in [
        ("cache-control", if is_unstored { "no-store" } else { "private, no-cache" }),
        // It keeps no handle on a window in which it opens the console.
        ("cross-origin-opener-policy", "same-origin"),
        ("cross-origin-resource-policy", "same-origin"),
        ("origin-agent-cluster", "?1"),
        ("x-dns-prefetch-control", "off"),
    ] {
        headers.insert(name, HeaderValue::from_static(value));
    }
}
