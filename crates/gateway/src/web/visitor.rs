//! What is known of a request before anyone has signed in: its network, its browser and its cookies.

use std::net::{IpAddr, SocketAddr};

use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::{header::USER_AGENT, request::Parts},
    response::{IntoResponse, Response},
};
use axum_extra::extract::cookie::{Cookie, CookieJar, SameSite};
use chrono::TimeDelta;
use longarm_identity::secret;

use super::LocalUser;
use crate::{client_address::ClientAddress, state::Gateway};

pub struct Visitor {
    pub address: IpAddr,
    pub user_agent: String,
    /// Return it in the response, for changes to reach the browser.
    pub cookies: CookieJar,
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
                user.get(peer, gateway.port).await
            }
            _ => None,
        };
        Ok(Self {
            address: client.map_err(IntoResponse::into_response)?.0,
            user_agent: user_agent.unwrap_or_default().chars().take(300).collect(),
            cookies: CookieJar::from_headers(&parts.headers),
            secure,
            local_user,
        })
    }
}

impl Visitor {
    /// The subject of a rate limit.
    pub fn network(&self) -> String {
        ClientAddress(self.address).network().to_string()
    }

    /// What is stored for a session's secret. For another user of this computer it comes out differently.
    pub(super) fn session_hash(&self, token: &str) -> secret::Hash {
        secret::hash(&format!("{token} {}", self.local_user.map_or(-1, i64::from)))
    }

    pub fn cookie(&self, name: &str) -> Option<&str> {
        self.cookies.get(&self.full_name(name)).map(Cookie::value)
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
        format!("{}longarm_{name}", if self.secure { "__Host-" } else { "" })
    }
}
