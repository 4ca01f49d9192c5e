//! Carries one request to a service's API, with the owner's login.

mod cli;
mod http;

use std::io;

use async_trait::async_trait;
pub use cli::{Cli, GH, GLAB, Tool};
pub use http::{Http, Login};
use longarm_protocol::Result;
use reqwest::{Method, StatusCode, header::HeaderMap};
use tokio::io::{AsyncRead, AsyncReadExt};

const JSON_LIMIT: usize = 16 << 20;
const LOG_END: usize = 256 << 10;

#[async_trait]
pub trait Transport: Send + Sync {
    async fn send(&self, request: &Request<'_>) -> Result<Reply>;

    /// A sentence that tells the owner how to give this transport a login.
    fn how_to_sign_in(&self) -> String;
}

pub struct Request<'a> {
    pub method: Method,
    /// From the root of the API, escaped, with its query.
    pub path: &'a str,
    pub body: Option<String>,
    pub expects: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Json,
    /// Of any length. Only its end is kept.
    Log,
}

pub struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

impl Content {
    async fn read(self, mut stream: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
        let mut body = Vec::with_capacity(16 << 10);
        while stream.read_buf(&mut body).await? > 0 {
            match self {
                Self::Json if body.len() > JSON_LIMIT => {
                    return Err(io::Error::other("the answer is too large"));
                }
                Self::Log if body.len() > 2 * LOG_END => drop(body.drain(..body.len() - LOG_END)),
                _ => {}
            }
        }
        Ok(body)
    }
}
