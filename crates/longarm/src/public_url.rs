//! Whether hosted ChatGPT and Claude, which call from the internet, could use an address.

use url::{Host, Url};

const PRIVATE_DOMAINS: [&str; 6] = [".localhost", ".local", ".internal", ".lan", ".home", ".home.arpa"];

pub const MEND: &str = "Hosts on this computer can. For the others, use a server or a tunnel and set --public-url: see docs/self-hosting.md.";

/// Why they could not, as far as the address itself tells.
pub fn obstacle(url: &Url) -> Option<String> {
    let is_private = match url.host()? {
        Host::Domain(name) => !name.contains('.') || PRIVATE_DOMAINS.iter().any(|end| name.ends_with(end)),
        Host::Ipv4(address) => {
            // Tailscale's and carriers' addresses.
            let is_shared = matches!(address.octets(), [100, 64..=127, ..]);
            address.is_loopback()
                || address.is_private()
                || address.is_link_local()
                || address.is_unspecified()
                || is_shared
        }
        Host::Ipv6(address) => {
            address.is_loopback()
                || address.is_unique_local()
                || address.is_unicast_link_local()
                || address.is_unspecified()
        }
    };
    let why = match url.port() {
        _ if is_private => "is not on the internet",
        _ if url.scheme() != "https" => "is not HTTPS",
        Some(_) => "is not on port 443",
        None => return None,
    };
    Some(format!("hosted ChatGPT and Claude cannot use this gateway, because its address {why}"))
}
