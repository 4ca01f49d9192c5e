//! Listens in between the daemon and a model server, so that a test can compare with what was really said.

use std::{io, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{
        TcpListener, TcpStream,
        tcp::{ReadHalf, WriteHalf},
    },
};

pub struct Tap {
    pub url: String,
    heard: Arc<Heard>,
}

#[derive(Default)]
struct Heard {
    requests: Mutex<Vec<u8>>,
    replies: Mutex<Vec<u8>>,
}

impl Tap {
    pub async fn before(url: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let tap = Self { url: format!("http://{}", listener.local_addr().unwrap()), heard: Arc::default() };
        let (target, heard) = (url.trim_start_matches("http://").to_owned(), tap.heard.clone());
        tokio::spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                let (target, heard) = (target.clone(), heard.clone());
                tokio::spawn(async move {
                    let mut server = TcpStream::connect(target).await?;
                    let ((from_client, to_client), (from_server, to_server)) =
                        (client.split(), server.split());
                    tokio::select! {
                        ended = relay(from_client, to_server, &heard.requests) => ended,
                        ended = relay(from_server, to_client, &heard.replies) => ended,
                    }
                });
            }
        });
        tap
    }

    /// Everything sent to the server since this was last called.
    pub fn take_requests(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.heard.requests.lock())).into_owned()
    }

    /// The server's own count of its last prompt and answer.
    pub fn tokens_used(&self) -> u64 {
        let replies = String::from_utf8_lossy(&self.heard.replies.lock()).into_owned();
        let last = |name| {
            let (_, rest) = replies.rsplit_once(&format!("\"{name}\":"))?;
            rest[..rest.find([',', '}'])?].parse::<u64>().ok()
        };
        ["prompt_tokens", "completion_tokens", "prompt_eval_count", "eval_count"]
            .into_iter()
            .filter_map(last)
            .sum()
    }
}

async fn relay(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, heard: &Mutex<Vec<u8>>) -> io::Result<()> {
    let mut buffer = [0; 8192];
    while let length @ 1.. = from.read(&mut buffer).await? {
        heard.lock().extend(&buffer[..length]);
        to.write_all(&buffer[..length]).await?;
    }
    Ok(())
}
