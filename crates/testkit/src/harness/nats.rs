//! A real NATS server on loopback, with a password.

use std::{process::Stdio, time::Duration};

use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

use super::{free_port, until};

pub struct Nats {
    pub url: String,
    port: u16,
    server: Child,
}

impl Nats {
    pub async fn start() -> Self {
        let port = free_port();
        Self { url: format!("nats://longarm:s%40cret@127.0.0.1:{port}"), port, server: serve(port).await }
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.server.kill().await.unwrap();
    }

    pub async fn start_again(&mut self) {
        self.server = serve(self.port).await;
    }

    pub async fn crash_for(&mut self, duration: Duration) {
        self.kill().await;
        tokio::time::sleep(duration).await;
        self.start_again().await;
    }
}

async fn serve(port: u16) -> Child {
    let mut command = Command::new("/usr/sbin/nats-server");
    command.args([
        "--addr",
        "127.0.0.1",
        "--port",
        &port.to_string(),
        "--user",
        "longarm",
        "--pass",
        "s@cret",
    ]);
    let server = command
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .expect("nats-server is missing: run .ci/install");
    until("NATS listens", async || TcpStream::connect(("127.0.0.1", port)).await.is_ok()).await;
    server
}
