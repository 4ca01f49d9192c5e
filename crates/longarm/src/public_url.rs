//! Whether hosted ChatGPT and Claude, which call from the internet, could use an address.

use longarm_gateway::outbound::is_public;
use url::{Host, Url};

const PRIVATE_DOMAINS: [&str; 6] = [".localhost", ".local", ".internal", ".lan", ".home", ".home.arpa"];

pub const MEND: &str = "Hosts on this computer can. For the others, use a server or a tunnel and set --public-url: see docs/self-hosting.md.";

/// Why they could not, as far as the address itself tells.
pub fn obstacle(url: &Url) -> Option<String> {
    let is_private = match url.host()? {
        Host::Domain(name) => !name.contains('.') || PRIVATE_DOMAINS.iter().any(|end| name.ends_with(end)),
        Host::Ipv4(address) => !is_public(address.into()),
        Host::Ipv6(address) => !is_public(address.into()),
    };
    let why = match url.port() {
        _ if is_private => "is not on the internet",
        _ if url.scheme() != "https" => "is not HTTPS",
        Some(_) => "is not on port 443",
        None => return None,
    };
    Some(format!("hosted ChatGPT and Claude cannot use this gateway, because its address {why}"))
}
