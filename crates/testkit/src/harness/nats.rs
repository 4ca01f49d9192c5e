//! A real NATS server on loopback, with a password.

use std::{process::Stdio, time::Duration};

use tokio::{
    net::TcpStream,
    process::{Child, Command},
};

use super::{Browser, free_port, json_answer, until};

pub struct Nats {
    pub url: String,
    /// For clients, and for monitoring.
    ports: [u16; 2],
    server: Child,
}

impl Nats {
    pub async fn start() -> Self {
        let port = free_port();
        let ports = [port, std::iter::repeat_with(free_port).find(|&other| other != port).unwrap()];
        Self { url: format!("nats://longarm:s%40cret@127.0.0.1:{port}"), ports, server: serve(ports).await }
    }

    /// One of the server's own counters, such as `in_msgs`.
    pub async fn count(&self, name: &str) -> u64 {
        let page = Browser::new(&format!("http://127.0.0.1:{}", self.ports[1])).request("GET", "/varz");
        json_answer(page).await.1[name].as_u64().expect("a counter")
    }

    /// `kill -9`.
    pub async fn kill(&mut self) {
        self.server.kill().await.unwrap();
    }

    pub async fn start_again(&mut self) {
        self.server = serve(self.ports).await;
    }

    pub async fn crash_for(&mut self, duration: Duration) {
        self.kill().await;
        tokio::time::sleep(duration).await;
        self.start_again().await;
    }
}

async fn serve([port, monitoring]: [u16; 2]) -> Child {
    let mut command = Command::new("/usr/sbin/nats-server");
    command.args([
        "--addr",
        "127.0.0.1",
        "--port",
        &port.to_string(),
        "--http_port",
        &monitoring.to_string(),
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
