//! Accepts connections. axum's own loop cannot limit how long a client may take over its headers.

use std::time::Duration;

use axum::{Router, extract::ConnectInfo, serve::Listener};
use hyper::{Request, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower::ServiceExt;

use crate::web::LocalUser;

/// This also ends an idle connection, so it is longer than proxies keep theirs: they must be the ones to close.
const HEADER_PATIENCE: Duration = Duration::from_secs(150);

/// Serves until `stopping`, and returns when the requests under way are answered.
pub async fn serve(mut listener: TcpListener, router: Router, stopping: CancellationToken) {
    let (connections, port) = (TaskTracker::new(), listener.local_addr().map_or(0, |address| address.port()));
    while let Some((socket, address)) = stopping.run_until_cancelled(Listener::accept(&mut listener)).await {
        let _ = socket.set_nodelay(true);
        let (router, stopping) = (router.clone(), stopping.child_token());
        let local_user = LocalUser::at(port);
        let service = service_fn(move |mut request: Request<_>| {
            request.extensions_mut().insert(ConnectInfo(address));
            request.extensions_mut().insert(local_user.clone());
            router.clone().oneshot(request)
        });
        connections.spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(HEADER_PATIENCE);
            let mut connection =
                Box::pin(http.serve_connection(TokioIo::new(socket), service).with_upgrades());
            if stopping.run_until_cancelled(&mut connection).await.is_none() {
                connection.as_mut().graceful_shutdown();
                let _ = connection.await;
            }
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}
