//! A device's end of the link, spoken by hand.

use std::collections::VecDeque;

use futures_util::{SinkExt, StreamExt};
use longarm_testkit::harness::{Device, PATIENCE, Stack, text, with};
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    WebSocketStream, client_async,
    tungstenite::{Message, client::IntoClientRequest},
};

pub struct Link {
    socket: WebSocketStream<TcpStream>,
    unread: VecDeque<Value>,
}

impl Link {
    pub async fn dial(stack: &Stack, device: &Device) -> Self {
        let identity: Value =
            serde_json::from_slice(&std::fs::read(device.home.state().join("device/identity.json")).unwrap())
                .unwrap();
        let address = stack.gateway.url.trim_start_matches("http://");
        let mut request = format!("ws://{address}/device/link").into_client_request().unwrap();
        request
            .headers_mut()
            .insert("authorization", format!("Bearer {}", text(&identity["credential"])).parse().unwrap());
        let (socket, _) = client_async(request, TcpStream::connect(address).await.unwrap()).await.unwrap();
        Self { socket, unread: VecDeque::new() }
    }

    /// Pairs a further device and links it. Also returns the argument that addresses its workspace.
    pub async fn online(stack: &Stack, inventory: Value) -> (Self, Value) {
        let device = Device::pair(&stack.gateway, "By hand").await;
        let mut link = Self::dial(stack, &device).await;
        link.hello_with(&device.id, inventory).await;
        let listed = stack.client.wait_until_online(&device.id).await;
        (link, json!({ "workspace_id": listed["workspaces"][0]["workspace_id"] }))
    }

    pub async fn send(&mut self, frame: impl ToString) {
        self.socket.send(Message::binary(format!("\0{}\n", frame.to_string()))).await.unwrap();
    }

    pub async fn hello(&mut self, journal: &str) {
        self.hello_with(journal, json!({})).await;
    }

    /// `more` are further fields of the inventory.
    pub async fn hello_with(&mut self, journal: &str, more: Value) {
        let inventory = with(&json!({ "folders": [{ "path": "/project", "access": "full" }] }), more);
        let journal = json!({ "id": journal, "mark": 0, "acknowledged_mark": 0, "open": [] });
        self.send(json!({ "hello": { "version": 1, "inventory": inventory, "journal": journal } })).await;
    }

    /// Whether the gateway still answers a WebSocket ping.
    pub async fn is_read(&mut self) -> bool {
        self.socket.send(Message::Ping("".into())).await.is_ok()
            && matches!(self.socket.next().await, Some(Ok(Message::Pong(_))))
    }

    /// Reads until a frame of this kind. False if the link closes first.
    pub async fn gets(&mut self, kind: &str) -> bool {
        self.next(kind).await.is_some()
    }

    /// The content of the next frame of this kind, which must fit in one message.
    pub async fn next(&mut self, kind: &str) -> Option<Value> {
        let read = async {
            loop {
                while let Some(mut frame) = self.unread.pop_front() {
                    if let Some(content) = frame.get_mut(kind) {
                        return Some(content.take());
                    }
                }
                let Some(Ok(Message::Binary(message))) = self.socket.next().await else { return None };
                let lines = message[1..].split(|&byte| byte == b'\n');
                self.unread.extend(lines.filter_map(|line| serde_json::from_slice::<Value>(line).ok()));
            }
        };
        tokio::time::timeout(PATIENCE, read).await.unwrap_or_else(|_| panic!("no {kind} came"))
    }
}
