//! What is known of a request before anyone has signed in: its network, its browser and its cookies.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
};

use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::{
        HeaderMap,
        header::{COOKIE, USER_AGENT},
        request::Parts,
    },
    response::{IntoResponse, Response},
};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use chrono::TimeDelta;
use chrono_tz::Tz;
use longarm_identity::secret;

use super::LocalUser;
use crate::{client_address::ClientAddress, state::Gateway};

/// In the name of each of our cookies.
pub const COOKIE_MARK: &str = "longarm_";

pub struct Visitor {
    pub address: IpAddr,
    pub user_agent: String,
    /// Return it in the response, for changes to reach the browser.
    pub cookies: CookieJar,
    /// Our cookies in the request, by name.
    received: HashMap<String, String>,
    secure: bool,
    local_user: Option<u32>,
}

impl FromRequestParts<Gateway> for Visitor {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, gateway: &Gateway) -> Result<Self, Response> {
        let client = ClientAddress::from_request_parts(parts, gateway).await;
        let user_agent = parts.headers.get(USER_AGENT).and_then(|agent| agent.to_str().ok());
        let secure = gateway.public_url.starts_with("https:");
        let local_user = match parts
            .extensions
            .get::<ConnectInfo<SocketAddr>>()
            .zip(parts.extensions.get::<LocalUser>())
        {
            Some((&ConnectInfo(peer), user)) if !secure && peer.ip().to_canonical().is_loopback() => {
                user.get(peer).await
            }
            _ => None,
        };
        Ok(Self {
            address: client.map_err(IntoResponse::into_response)?.0,
            user_agent: user_agent.unwrap_or_default().chars().take(300).collect(),
            cookies: CookieJar::new(),
            received: own_cookies(&parts.headers),
            secure,
            local_user,
        })
    }
}

/// A page on another port of this host can add cookies of any bytes, and twins of ours for a longer path. Those come
/// first, so the last of a name counts.
fn own_cookies(headers: &HeaderMap) -> HashMap<String, String> {
    let lines = headers.get_all(COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let cookies = lines.flat_map(Cookie::split_parse_encoded).flatten();
    cookies
        .filter(|cookie| cookie.name().contains(COOKIE_MARK))
        .map(|cookie| (cookie.name().into(), cookie.value().into()))
        .collect()
}

impl Visitor {
    /// The subject of a rate limit.
    pub fn network(&self) -> String {
        ClientAddress(self.address).network().to_string()
    }

    /// What is stored for a session's secret. For another user of this computer it comes out differently.
    pub fn session_hash(&self, token: &str) -> secret::Hash {
        secret::hash(&format!("{token} {}", self.local_user.map_or(-1, i64::from)))
    }

    /// The browser's time zone, as the console's script has told it.
    pub fn zone(&self) -> Tz {
        self.cookie("zone").and_then(|zone| zone.parse().ok()).unwrap_or(Tz::UTC)
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        self.received.get(&self.full_name(name)).map(String::as_str)
    }

    /// A cookie that scripts cannot read. It is `Lax` because apps send people here from their own sites.
    pub fn set_cookie(&mut self, name: &str, value: String, lifetime: TimeDelta) {
        let lifetime = lifetime.to_std().unwrap_or_default().try_into().unwrap_or_default();
        let cookie = Cookie::build((self.full_name(name), value))
            .path("/")
            .http_only(true)
            .secure(self.secure)
            .same_site(SameSite::Lax)
            .max_age(lifetime);
        self.cookies = std::mem::take(&mut self.cookies).add(cookie);
    }

    pub fn remove_cookie(&mut self, name: &str) {
        self.set_cookie(name, String::new(), TimeDelta::zero());
    }

    /// The `__Host-` prefix keeps a sibling domain from planting one.
    fn full_name(&self, name: &str) -> String {
        format!("{}{COOKIE_MARK}{name}", if self.secure { "__Host-" } else { "" })
    }
}
