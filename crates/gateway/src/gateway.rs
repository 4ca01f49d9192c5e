//! The gateway's shared state, and its start and stop.

use std::{
    net::SocketAddr,
    num::NonZeroU32,
    ops::Deref,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::anyhow;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use longarm_protocol::{AccountId, AiSessionId, DeviceId, PeerId, WorkspaceId, frames::Goodbye};
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    Settings, audit,
    cache::Cache,
    devices::{Device, Links},
    grants::Caller,
    http,
    outbound::Outbound,
    peers::Peer,
    relay::Relay,
    secret, server, settings, signals, sweeper,
    tasks::{Admissions, Recorder, Watchers},
    workspaces::Workspace,
};

/// How long a replica fails `/readyz` and still answers, so that its proxy stops sending before the port closes.
const NOTICE: Duration = Duration::from_millis(1500);

/// How long open requests get to finish when the gateway stops.
const DRAIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Gateway(Arc<State>);

pub struct State {
    pub(crate) settings: Settings,
    /// With no trailing slash.
    pub public_url: String,
    pub db: PgPool,
    /// The port that it listens on.
    pub(crate) port: u16,
    pub(crate) started_at: chrono::DateTime<chrono::Utc>,
    /// Since when the database has been in sight. Tasks stored after this cannot have come from a backup.
    pub(crate) database_since: parking_lot::Mutex<chrono::DateTime<chrono::Utc>>,
    pub(crate) caches: Caches,
    pub(crate) outbound: Outbound,
    pub(crate) links: Links,
    pub(crate) relay: Option<Relay>,
    pub(crate) watchers: Watchers,
    pub(crate) onlookers: crate::console::Onlookers,
    pub(crate) admissions: Admissions,
    pub(crate) recorder: Recorder,
    pub(crate) audit: audit::Log,
    pub(crate) observer: crate::observe::Observer,
    pub(crate) call_rate: Option<DefaultKeyedRateLimiter<AccountId>>,
    pub(crate) stopping: CancellationToken,
    /// Set while the connection that listens for signals cannot be made.
    pub(crate) database_is_down: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Caches {
    pub callers: Cache<secret::Hash, Caller>,
    pub devices: Cache<DeviceId, Device>,
    pub workspaces: Cache<WorkspaceId, Workspace>,
    pub peers: Cache<PeerId, Peer>,
    pub sessions: Cache<AiSessionId, AccountId>,
    pub joined: Cache<(AiSessionId, AiSessionId), ()>,
}

impl Caches {
    pub fn clear(&self) {
        self.callers.clear();
        self.devices.clear();
        self.workspaces.clear();
        self.peers.clear();
        self.sessions.clear();
    }
}

impl Deref for Gateway {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Gateway {
    /// Takes the port. It comes first, so that a taken one is reported before a database is started.
    pub fn listen(settings: &Settings) -> anyhow::Result<TcpListener> {
        let listen = || {
            let socket = if settings.listen.is_ipv4() {
                tokio::net::TcpSocket::new_v4()
            } else {
                tokio::net::TcpSocket::new_v6()
            }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(settings.listen)?;
            // Every device reconnects at once after a restart.
            socket.listen(4096)
        };
        listen().map_err(|error| {
            anyhow!(
                "cannot listen on {}: {error}; stop what is using it, or choose another with --listen",
                settings.listen
            )
        })
    }

    /// Starts the background work of a gateway that will serve on `address`.
    pub async fn start(settings: Settings, db: PgPool, address: SocketAddr) -> anyhow::Result<Self> {
        let public_url = match &settings.public_url {
            Some(url) => url.origin().ascii_serialization(),
            None => format!("http://{address}"),
        };
        let signals = signals::Listener::connect(&db, settings.nats_url.is_some()).await?;
        let relay = match &settings.nats_url {
            Some(url) => Some(Relay::connect(url).await?),
            None => None,
        };
        settings::store_public_url(&db, &public_url).await?;
        let (admissions, admitter) = Admissions::new();
        let (recorder, reports) = Recorder::new();
        let gateway = Self(Arc::new(State {
            observer: crate::observe::Observer::start(&settings.monitoring)?,
            call_rate: NonZeroU32::new(settings.limits.rate_limit)
                .map(|rate| RateLimiter::keyed(Quota::per_second(rate))),
            outbound: Outbound::new(settings.allow_private_host.clone()),
            settings,
            public_url,
            db,
            port: address.port(),
            started_at: chrono::Utc::now(),
            database_since: chrono::Utc::now().into(),
            caches: Caches::default(),
            links: Links::default(),
            relay,
            watchers: Watchers::default(),
            onlookers: Default::default(),
            admissions,
            recorder,
            audit: audit::Log::default(),
            stopping: CancellationToken::new(),
            database_is_down: AtomicBool::new(false),
        }));
        crate::tasks::settle_after_restore(&gateway).await?;
        Relay::serve(&gateway).await?;
        tokio::spawn(admitter.run(gateway.clone()));
        tokio::spawn(reports.run(gateway.clone()));
        tokio::spawn(signals.run(gateway.clone()));
        tokio::spawn(audit::write_behind(gateway.clone()));
        tokio::spawn(crate::notify::run(gateway.clone()));
        tokio::spawn(sweeper::run(gateway.clone()));
        Ok(gateway)
    }

    /// Serves until `stop`. Then waiters get their tasks' state, and devices are sent elsewhere.
    pub async fn serve(&self, listener: TcpListener, stop: CancellationToken) -> anyhow::Result<()> {
        let closing = CancellationToken::new();
        let server = tokio::spawn(server::serve(listener, http::router(self.clone()), closing.clone()));
        tokio::select! {
            () = stop.cancelled() => self.stopping.cancel(),
            () = self.stopping.cancelled() => {}
        }
        self.links.all().iter().for_each(|link| link.close(Goodbye::Restarting));
        if self.relay.is_some() {
            tokio::time::sleep(NOTICE).await;
        }
        closing.cancel();
        let drained = async {
            let _ = tokio::join!(server, self.links.closed());
            self.audit.flush(&self.db).await;
        };
        let _ = tokio::time::timeout(DRAIN, drained).await;
        anyhow::ensure!(stop.is_cancelled(), signals::SECOND_GATEWAY);
        Ok(())
    }
}
