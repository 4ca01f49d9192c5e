//! Where an app may have a person sent back to, with a code.

use url::{Host, Url};

const MAX_BYTES: usize = 2000;

/// Schemes that a browser runs, reads or unwraps itself. Any other is taken for an installed app's own.
const REFUSED_SCHEMES: &[&str] = &[
    "about",
    "blob",
    "chrome",
    "content",
    "data",
    "file",
    "filesystem",
    "ftp",
    "intent",
    "jar",
    "javascript",
    "livescript",
    "mailto",
    "vbscript",
    "view-source",
    "ws",
    "wss",
];

pub const RULE: &str =
    "A redirect URI is https, http on loopback, or an app's own scheme, with no login and no fragment.";

pub fn parse(uri: &str) -> Option<Url> {
    let url = Url::parse(uri).ok().filter(|_| uri.len() <= MAX_BYTES && !uri.contains(char::is_control))?;
    let scheme_is_safe = match url.scheme() {
        "http" => is_loopback(&url),
        scheme => !REFUSED_SCHEMES.contains(&scheme),
    };
    let is_plain = url.fragment().is_none() && url.username().is_empty() && url.password().is_none();
    (scheme_is_safe && is_plain).then_some(url)
}

pub fn is_loopback(url: &Url) -> bool {
    let is_local = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    is_local && url.scheme() == "http"
}

/// The same address, but for a loopback one's port: a program takes whichever is free.
pub fn matches(registered: &str, asked: &Url) -> bool {
    parse(registered).is_some_and(|mut registered| {
        if is_loopback(&registered) {
            let _ = registered.set_port(asked.port());
        }
        registered == *asked
    })
}
