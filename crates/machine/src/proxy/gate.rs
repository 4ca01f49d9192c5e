//! Which hosts one sandbox may reach.

use std::{collections::HashMap, fmt, net::IpAddr};

use longarm_protocol::{Registry, covers_host, usual_host};
use tokio_util::sync::CancellationToken;

use super::{Ask, addresses::Addresses};

pub(crate) struct Destination {
    /// In lower case; an IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
}

impl Destination {
    pub fn new(host: &str, port: u16) -> Self {
        Self { host: host.trim_matches(['[', ']']).trim_end_matches('.').to_ascii_lowercase(), port }
    }

    /// Whether a person who reads it can tell which machine it is.
    pub fn is_literal(&self) -> bool {
        self.host == "localhost" || self.host.parse::<IpAddr>().is_ok()
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(out, "[{host}]") } else { write!(out, "{host}") }?;
        if matches!(port, 80 | 443) { Ok(()) } else { write!(out, ":{port}") }
    }
}

pub(crate) struct Gate {
    always: Vec<String>,
    ask: Ask,
    answers: parking_lot::Mutex<HashMap<String, bool>>,
    /// One question at a time, so that many connections to one host make one question.
    asking: tokio::sync::Mutex<()>,
    pub(super) addresses: Addresses,
    /// Ends its questions and its connections.
    pub closed: CancellationToken,
}

impl Gate {
    pub fn new(always: &[String], ask: Ask) -> Self {
        Self {
            always: always.iter().map(|pattern| usual_host(pattern)).collect(),
            ask,
            answers: <_>::default(),
            asking: <_>::default(),
            addresses: <_>::default(),
            closed: <_>::default(),
        }
    }

    pub fn always_allows(&self, destination: &Destination) -> bool {
        let name = destination.to_string();
        self.always.iter().any(|pattern| covers_host(pattern, &name))
    }

    pub async fn allows(&self, destination: &Destination) -> bool {
        if self.always_allows(destination) {
            return true;
        }
        let host = destination.to_string();
        // No host has a space in its name.
        let name = Registry::of(&host).map_or(host.clone(), |registry| format!("registry {}", registry.name));
        if let Some(answer) = self.answer(&name) {
            return answer;
        }
        let _turn = self.asking.lock().await;
        if let Some(answer) = self.answer(&name) {
            return answer;
        }
        let answer = (self.ask)(host).await;
        self.answers.lock().insert(name, answer);
        answer
    }

    pub fn forget_answers(&self) {
        self.answers.lock().clear();
    }

    /// The ports of this computer that are always allowed. Clients bypass a proxy for those.
    pub fn local_ports(&self) -> impl Iterator<Item = u16> {
        self.always.iter().filter_map(|pattern| {
            let (host, port) = pattern.rsplit_once(':')?;
            port.parse().ok().filter(|_| matches!(host, "127.0.0.1" | "localhost"))
        })
    }

    fn answer(&self, name: &str) -> Option<bool> {
        self.answers.lock().get(name).copied()
    }
}
