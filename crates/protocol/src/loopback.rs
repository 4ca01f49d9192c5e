//! Which addresses stay on this computer.

use url::{Host, Url};

/// Whether the URL's host is this computer, as far as can be told without looking a name up.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}
