//! The origins at which previews are served. Each has one to itself, so that a browser keeps it from all else.

use std::net::{IpAddr, SocketAddr};

use anyhow::{Context, ensure};
use longarm_ledger::previews::{Preview, Previews};
use longarm_protocol::{Code, Result, is_loopback};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::mpsc};
use url::Url;
use uuid::Uuid;

use crate::settings;

/// Past this many ports of our own choosing, previews take turns.
const MOST_FREE_PORTS: usize = 64;

pub struct PreviewOrigins {
    public: Url,
    domain: Option<String>,
    /// Those with a port of their own.
    ported: Mutex<Vec<String>>,
    /// Where we listen on any further port that is needed.
    free_ports_at: Option<IpAddr>,
    listeners: mpsc::UnboundedSender<TcpListener>,
}

/// Those that are to be served, as they are opened.
pub type Listeners = mpsc::UnboundedReceiver<TcpListener>;

impl PreviewOrigins {
    pub async fn open(
        settings: &settings::Previews,
        public_url: &str,
        address: SocketAddr,
        previews: &Previews,
    ) -> anyhow::Result<(Self, Listeners)> {
        let (public, (listeners, opened)) = (Url::parse(public_url)?, mpsc::unbounded_channel());
        let domain = settings.preview_domain.clone();
        let ports = if domain.is_some() { &[][..] } else { &settings.preview_ports };
        // We speak no TLS, so with it a proxy takes every port, and passes the request to our usual one.
        let is_plain = public.scheme() == "http";
        let is_direct =
            is_plain && (is_loopback(&public) || public.port_or_known_default() == Some(address.port()));
        let free_ports_at = (is_direct && domain.is_none() && ports.is_empty()).then(|| address.ip());
        let origins = Self { public, domain, ported: Mutex::default(), free_ports_at, listeners };
        for &port in ports {
            ensure!(
                origins.public.port_or_known_default() != Some(port),
                "--preview-ports names {port}, which is the console's own; choose others"
            );
            if is_plain {
                let listening = origins.listen((address.ip(), port).into()).await;
                listening
                    .with_context(|| format!("cannot listen on the preview port {port}; choose another"))?;
            } else {
                origins.ported.lock().push(origins.with_port(port));
            }
        }
        if let Some(address) = free_ports_at {
            // So that open pages outlive a restart.
            for origin in previews.recent_origins().await?.iter().take(MOST_FREE_PORTS) {
                let port = Url::parse(origin)?.port().filter(|&port| origins.with_port(port) == *origin);
                if let Some(port) = port {
                    let _ = origins.listen((address, port).into()).await;
                }
            }
        }
        Ok((origins, opened))
    }

    pub fn has_any(&self) -> bool {
        self.domain.is_some() || self.free_ports_at.is_some() || !self.ported.lock().is_empty()
    }

    /// Whether their requests arrive where the console's do.
    pub fn shares_our_port(&self) -> bool {
        self.domain.is_some() || self.public.scheme() == "https"
    }

    /// The preview origin that a request's `Host` names.
    pub fn named_by(&self, host: &str) -> Option<String> {
        let scheme = self.public.scheme();
        let Some(domain) = &self.domain else {
            let names = |origin: &&String| origin[scheme.len() + "://".len()..].eq_ignore_ascii_case(host);
            return self.ported.lock().iter().find(names).cloned();
        };
        let (label, rest) = host.split_once('.')?;
        rest.split(':').next().filter(|rest| rest.eq_ignore_ascii_case(domain))?;
        Some(self.with_subdomain(Uuid::try_parse(label).ok()?, domain))
    }

    /// Gives the preview an origin, if it has none here.
    pub async fn place(&self, preview: &Preview, previews: &Previews) -> Result<String> {
        let origins = match (&self.domain, self.free_ports_at) {
            (Some(domain), _) => vec![self.with_subdomain(preview.id.0, domain)],
            (None, Some(address)) if self.needs_port_for(preview) => {
                vec![self.listen((address, 0).into()).await.map_err(|error| {
                    Code::Unavailable
                        .because(format!("The gateway cannot open a port for the preview: {error}."))
                })?]
            }
            _ => self.ported.lock().clone(),
        };
        if origins.is_empty() {
            return Err(Code::Unavailable.because("This gateway no longer has an address for previews."));
        }
        previews.place(preview.id, &origins).await
    }

    fn needs_port_for(&self, preview: &Preview) -> bool {
        let ported = self.ported.lock();
        ported.len() < MOST_FREE_PORTS
            && preview.origin.as_ref().is_none_or(|origin| !ported.contains(origin))
    }

    async fn listen(&self, address: SocketAddr) -> std::io::Result<String> {
        let listener = TcpListener::bind(address).await?;
        let origin = self.with_port(listener.local_addr()?.port());
        self.ported.lock().push(origin.clone());
        let _ = self.listeners.send(listener);
        Ok(origin)
    }

    fn with_port(&self, port: u16) -> String {
        let mut url = self.public.clone();
        let _ = url.set_port(Some(port));
        url.origin().ascii_serialization()
    }

    fn with_subdomain(&self, label: Uuid, domain: &str) -> String {
        let port = self.public.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}://{}.{domain}{port}", self.public.scheme(), label.simple())
    }
}
