//! Who is calling, when proxies stand between.

use std::{
    net::{IpAddr, Ipv6Addr, SocketAddr},
    sync::Once,
};

use axum::{
    extract::{ConnectInfo, FromRequestParts, rejection::ExtensionRejection},
    http::request::Parts,
};

use crate::state::Gateway;

const FORWARDED_FOR: &str = "x-forwarded-for";

/// The nearest address that is not one of the operator's proxies.
#[derive(Clone, Copy, Debug)]
pub struct ClientAddress(pub IpAddr);

impl ClientAddress {
    /// What to count a rate limit against: one IPv6 customer has a whole /64 to choose addresses from.
    pub fn network(self) -> IpAddr {
        match self.0 {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        }
    }
}

impl FromRequestParts<Gateway> for ClientAddress {
    type Rejection = ExtensionRejection;

    /// Each proxy appends the address that it saw, so the list is read from its end, and only as far as it was
    /// written by proxies that we trust. The rest is whatever the client chose to send.
    async fn from_request_parts(request: &mut Parts, gateway: &Gateway) -> Result<Self, Self::Rejection> {
        let ConnectInfo(peer) = ConnectInfo::<SocketAddr>::from_request_parts(request, gateway).await?;
        let proxies = &gateway.settings.trusted_proxies;
        let lines = request.headers.get_all(FORWARDED_FOR).iter().rev();
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b',')).map(hop);
        let mut client = peer.ip().to_canonical();
        while proxies.iter().any(|proxy| proxy.contains(&client))
            && let Some(Some(earlier)) = hops.next()
        {
            client = earlier;
        }
        if proxies.is_empty() && hops.next().is_some() {
            static WARNED: Once = Once::new();
            WARNED.call_once(|| {
                tracing::warn!(
                    "a request from {client} says that it was forwarded; if that is your proxy or tunnel, name it in \
                     --trusted-proxies, or all of its clients share one limit on sign-ins"
                );
            });
        }
        Ok(Self(client))
    }
}

/// Some proxies add the port.
fn hop(entry: &[u8]) -> Option<IpAddr> {
    let entry = str::from_utf8(entry).ok()?.trim();
    let address = entry.parse().or_else(|_| entry.parse().map(|socket: SocketAddr| socket.ip()));
    address.ok().map(|address| address.to_canonical())
}
