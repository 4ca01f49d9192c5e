//! The gateway's start and stop.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::anyhow;
use longarm_calls::{Calls, Front};
use longarm_identity::{Callers, oauth::access_tokens::Issuer};
use longarm_ledger::Ledger;
use longarm_store::{
    PgPool, Workers,
    signals::{SECOND_GATEWAY, Signal, Signals},
};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    notify,
    observe::Observer,
    outbound::Outbound,
    preview_origins::PreviewOrigins,
    previews::Previewer,
    routes, server,
    settings::Settings,
    state::{Gateway, State},
    sweeper,
};

/// How long a replica fails `/readyz` and still answers, so that its proxy stops sending before the port closes.
const NOTICE: Duration = Duration::from_millis(1500);

/// How long open requests get to finish when the gateway stops.
const DRAIN: Duration = Duration::from_secs(5);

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
        let stopping = CancellationToken::new();
        let (workers, limits, issuer) =
            (Workers::new(stopping.clone()), &settings.limits, Issuer::at(&public_url));
        let signals = Signals::connect(&db, settings.nats_url.is_some()).await?;
        let ledger = Ledger::start(&db, settings.nats_url.as_deref(), limits.for_ledger(), &workers).await?;
        longarm_store::settings::set_public_url(&db, &public_url).await?;
        let (preview_origins, listeners) =
            PreviewOrigins::open(&settings.previews, &public_url, address, &ledger.previews).await?;
        let outbound = Arc::new(Outbound::new(settings.allow_private_host.clone()));
        let front = Front {
            public_url: public_url.clone(),
            serves_previews: preview_origins.has_any(),
            fetch: outbound.clone().for_uploads(),
        };
        let gateway = Self(Arc::new(State {
            calls: Calls::start(&db, ledger.clone(), front, limits.for_calls(), &workers, stopping.clone()),
            callers: Callers::new(db.clone(), issuer.clone()),
            observer: Observer::start(&settings.monitoring, &workers)?,
            outbound,
            preview_origins,
            preview_listeners: listeners.into(),
            started_at: chrono::Utc::now(),
            settings,
            public_url,
            db,
            signals,
            issuer,
            ledger,
            workers,
            stopping,
        }));
        gateway.workers.spawn("signals", &gateway, Self::follow_signals);
        gateway.workers.spawn("notifications", &gateway, notify::run);
        gateway.workers.spawn("sweeper", &gateway, sweeper::run);
        Ok(gateway)
    }

    async fn follow_signals(self) {
        let gateway = &self;
        let act = |signal| async move {
            match signal {
                Signal::RightsChanged(account) => gateway.enforce_rights(account).await,
                Signal::Reconnected => {
                    gateway.callers.forget();
                    gateway.ledger.catch_up().await
                }
            }
        };
        self.signals.listen(act).await;
        self.stopping.cancel();
    }

    /// Serves until `stop`. Then waiters get their tasks' state, and devices are sent elsewhere.
    pub async fn serve(&self, listener: TcpListener, stop: CancellationToken) -> anyhow::Result<()> {
        let closing = CancellationToken::new();
        let previewer = Previewer::new(self.clone());
        let router = routes::router(self.clone(), previewer.clone());
        let server = tokio::spawn(server::serve(listener, router, closing.clone()));
        let serve_previews = async {
            while let Some(listener) = self.preview_listeners.lock().await.recv().await {
                tokio::spawn(server::serve(
                    listener,
                    routes::previews_alone(previewer.clone()),
                    closing.clone(),
                ));
            }
        };
        tokio::select! {
            () = stop.cancelled() => self.stopping.cancel(),
            () = self.stopping.cancelled() => {}
            () = serve_previews => {}
        }
        self.ledger.links.restart_all();
        if self.ledger.links.has_replicas() {
            tokio::time::sleep(NOTICE).await;
        }
        closing.cancel();
        let drained = async {
            let _ = tokio::join!(server, self.ledger.links.closed());
            self.calls.audit().flush().await;
        };
        let _ = tokio::time::timeout(DRAIN, drained).await;
        self.observer.flush().await;
        anyhow::ensure!(stop.is_cancelled(), SECOND_GATEWAY);
        Ok(())
    }
}
