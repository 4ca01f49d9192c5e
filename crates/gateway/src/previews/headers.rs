//! What changes in the headers between a browser and a preview's server, which takes itself to be on `localhost`.

use axum::http::{HeaderMap, HeaderName, HeaderValue, header};
use axum_extra::extract::cookie::Cookie;
use url::Url;

use crate::web::COOKIE_MARK;

/// What a proxy in front of us adds: the person's address and identity, and a host that dev servers refuse.
const FROM_PROXIES: [&str; 7] =
    ["cf-", "forwarded", "tailscale-", "via", "x-auth-request-", "x-forwarded-", "x-real-ip"];

/// They would act on the whole host, or have the browser contact another outside the page's policy.
const OVERREACHING: [&str; 14] = [
    "access-control-",
    "alt-svc",
    "attribution-reporting-",
    "clear-site-data",
    "content-security-policy-report-only",
    "expect-ct",
    "link",
    "nel",
    "report-to",
    "reporting-endpoints",
    "sec-session-registration",
    "secure-session-registration",
    "speculation-rules",
    "strict-transport-security",
];

const OF_ONE_CONNECTION: [&str; 4] = ["connection", "keep-alive", "proxy-", "upgrade"];

pub fn inward(headers: &mut HeaderMap, origin: &str, port: u16) {
    let (host, upgrade) = (format!("localhost:{port}"), headers.get(header::UPGRADE).cloned());
    remove_starting_with(headers, &FROM_PROXIES);
    keep_only_upgrade(headers, upgrade);
    rewrite(headers, header::HOST, |_| Some(host.clone()));
    rewrite(headers, header::ORIGIN, |_| Some(format!("http://{host}")));
    rewrite(headers, header::REFERER, |page| Some(format!("http://{host}{}", page.strip_prefix(origin)?)));
    rewrite(headers, header::COOKIE, |all| {
        let theirs =
            Vec::from_iter(all.split(';').map(str::trim).filter(|cookie| !cookie.contains(COOKIE_MARK)));
        (!theirs.is_empty()).then(|| theirs.join("; "))
    });
}

pub fn outward(headers: &mut HeaderMap, origin: &str, port: u16, is_upgrade: bool) {
    let upgrade = headers.get(header::UPGRADE).filter(|_| is_upgrade).cloned();
    remove_starting_with(headers, &OVERREACHING);
    keep_only_upgrade(headers, upgrade);
    rewrite(headers, header::LOCATION, |target| {
        let own = Url::parse(target)
            .ok()
            .filter(|url| longarm_protocol::is_loopback(url) && url.port() == Some(port));
        Some(own.map_or(target.into(), |url| format!("{origin}{}", &url[url::Position::BeforePath..])))
    });
    rewrite(headers, header::SET_COOKIE, |line| {
        let mut cookie = Cookie::parse(line).ok().filter(|_| !line.contains(COOKIE_MARK))?;
        cookie.unset_domain();
        Some(cookie.to_string())
    });
    // Its own policy may stay, but a report would carry data to any address.
    rewrite(headers, header::CONTENT_SECURITY_POLICY, |policies| {
        let kept = |policy: &str| {
            Vec::from_iter(policy.split(';').filter(|it| !it.trim().to_lowercase().starts_with("report-")))
                .join(";")
        };
        Some(Vec::from_iter(policies.split(',').map(kept)).join(","))
    });
}

pub fn is_event_stream(headers: &HeaderMap) -> bool {
    headers.get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
}

fn keep_only_upgrade(headers: &mut HeaderMap, upgrade: Option<HeaderValue>) {
    remove_starting_with(headers, &OF_ONE_CONNECTION);
    // The other upgrade, to HTTP/2, would carry requests that we never see.
    if let Some(protocol) = upgrade.filter(|protocol| protocol.as_bytes().eq_ignore_ascii_case(b"websocket"))
    {
        headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
        headers.insert(header::UPGRADE, protocol);
    }
}

fn remove_starting_with(headers: &mut HeaderMap, starts: &[&str]) {
    let unwanted = headers.keys().filter(|name| starts.iter().any(|start| name.as_str().starts_with(start)));
    for name in Vec::from_iter(unwanted.cloned()) {
        headers.remove(name);
    }
}

/// Replaces each value of the header, and drops those for which `change` gives none.
fn rewrite(headers: &mut HeaderMap, name: HeaderName, change: impl Fn(&str) -> Option<String>) {
    let changed =
        |value: &HeaderValue| HeaderValue::try_from(change(&String::from_utf8_lossy(value.as_bytes()))?).ok();
    let values = Vec::from_iter(headers.get_all(&name).iter().filter_map(changed));
    headers.remove(&name);
    headers.extend(values.into_iter().map(|value| (name.clone(), value)));
}
