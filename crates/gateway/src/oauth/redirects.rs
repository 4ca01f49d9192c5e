//! Where an app may have a person sent back to, with a code.

use longarm_protocol::is_loopback;
use url::Url;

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

pub fn is_http_loopback(url: &Url) -> bool {
    url.scheme() == "http" && is_loopback(url)
}

/// The same text, or the same loopback address on another port: a program takes whichever is free.
pub fn matches(registered: &str, asked: &str) -> bool {
    let without_port = |uri| {
        let mut url = parse(uri).filter(is_http_loopback)?;
        url.set_port(None).ok().map(|()| url)
    };
    registered == asked || without_port(registered).is_some_and(|url| Some(url) == without_port(asked))
}
