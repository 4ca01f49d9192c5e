use std::sync::{Arc, Mutex};

use longarm_machine::sandbox::Confinement;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use super::Home;
use crate::rig::isolated;

/// Sends loopback requests through the proxy too.
pub const CURL: &str = "curl --silent --noproxy ''";

/// Starts a server that answers with the first line of each request.
pub async fn server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        loop {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            let first = lines.next_line().await.unwrap().unwrap();
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            lines.get_mut().write_all(format!("HTTP/1.1 200 OK\r\n\r\n{first}\n").as_bytes()).await.unwrap();
        }
    });
    address
}

fn answering(home: &Home, answer: bool) -> (Confinement, Arc<Mutex<Vec<String>>>) {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let record = asked.clone();
    let ask = move |host| -> std::pin::Pin<Box<dyn Future<Output = bool> + Send>> {
        record.lock().unwrap().push(host);
        Box::pin(async move { answer })
    };
    (Confinement::new(&home.project, Arc::new(ask)), asked)
}

#[test]
fn a_new_host_is_asked_about_once_and_then_reached() {
    isolated(async {
        let (home, address) = (Home::new().await, server().await);
        let (confinement, asked) = answering(&home, true);
        let line =
            format!("{CURL} 'http://{address}/plain?a=1' && {CURL} --proxytunnel http://{address}/tunnel");
        assert_eq!(home.run_in(confinement, &line).await, "GET /plain?a=1 HTTP/1.1\nGET /tunnel HTTP/1.1\n");
        assert_eq!(*asked.lock().unwrap(), [address]);
    });
}

#[test]
fn a_denied_host_is_named_and_cannot_be_reached_directly() {
    isolated(async {
        let (home, address) = (Home::new().await, server().await);
        let line = format!("{CURL} http://{address}/; curl --silent http://{address}/ || echo refused");
        let output = home.run_in(answering(&home, false).0, &line).await;
        assert_eq!(output, format!("Longarm's sandbox: access to {address} was not approved\nrefused\n"));
    });
}

#[test]
fn an_agents_provider_is_reached_unasked() {
    isolated(async {
        let (home, address) = (Home::new().await, server().await);
        let (confinement, asked) = answering(&home, false);
        let confinement = Confinement { hosts: vec![address.clone()], ..confinement };
        let line = format!("{CURL} http://{address}/proxied && curl --silent http://{address}/direct");
        assert_eq!(home.run_in(confinement, &line).await, "GET /proxied HTTP/1.1\nGET /direct HTTP/1.1\n");
        assert!(asked.lock().unwrap().is_empty());
    });
}
