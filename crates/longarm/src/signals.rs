//! The request to stop.

use tokio_util::sync::CancellationToken;

/// A token that Ctrl-C or SIGTERM cancels.
pub fn stop_requested() -> std::io::Result<CancellationToken> {
    #[cfg(unix)]
    let (mut first, mut second) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut first, mut second) = (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_close()?);
    let stop = CancellationToken::new();
    let guard = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! {
            _ = first.recv() => drop(guard),
            _ = second.recv() => drop(guard),
        }
    });
    Ok(stop)
}
