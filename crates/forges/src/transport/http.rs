//! Requests straight to Gitea's or Forgejo's API.

use std::{io, time::Duration};

use async_trait::async_trait;
use futures_util::TryStreamExt;
use longarm_protocol::{Code, Error, Result, is_loopback};
use reqwest::{
    Client, Response,
    header::{CONTENT_TYPE, LOCATION},
    redirect::Policy,
};
use tokio_util::io::StreamReader;
use url::Url;

use super::{Reply, Request, Transport};
use crate::address::authority;

const CONNECTING: Duration = Duration::from_secs(10);
const REDIRECTS: usize = 5;

/// It has no `Debug`, since it is a secret.
pub enum Login {
    Password { user: String, password: String },
    Token(String),
}

pub struct Http {
    client: Client,
    root: Url,
    login: Option<Login>,
}

impl Http {
    /// Paths are appended to `root`.
    pub fn new(root: Url, login: Option<Login>) -> Result<Self> {
        let mut client =
            Client::builder().user_agent("Longarm").redirect(Policy::none()).connect_timeout(CONNECTING);
        if root.scheme() == "http" {
            // A proxy could read the login, and no certificates need loading.
            client = client.no_proxy().tls_certs_only([]);
        } else if is_loopback(&root) {
            client = client.no_proxy();
        }
        let client = client.build().map_err(|error| unreachable_at(&root, &error))?;
        Ok(Self { client, root, login })
    }

    async fn send_to(&self, url: &str, request: &Request<'_>) -> Result<Response> {
        let mut outgoing = self.client.request(request.method.clone(), url);
        outgoing = match &self.login {
            Some(Login::Password { user, password }) => outgoing.basic_auth(user, Some(password)),
            Some(Login::Token(token)) => outgoing.bearer_auth(token),
            None => outgoing,
        };
        if let Some(body) = &request.body {
            outgoing = outgoing.header(CONTENT_TYPE, "application/json").body(body.clone());
        }
        outgoing.send().await.map_err(|error| unreachable_at(&self.root, &error.without_url()))
    }

    /// The login is for this origin alone.
    fn redirect_within_site(&self, response: &Response) -> Option<Url> {
        let url = response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()?;
        (response.status().is_redirection() && url.origin() == self.root.origin()).then_some(url)
    }

    /// Gitea repeats a login that it cannot use.
    fn without_secret(&self, body: Vec<u8>) -> Vec<u8> {
        let Some(Login::Token(secret) | Login::Password { password: secret, .. }) = &self.login else {
            return body;
        };
        if secret.is_empty() { body } else { String::from_utf8_lossy(&body).replace(secret, "…").into() }
    }
}

#[async_trait]
impl Transport for Http {
    async fn send(&self, request: &Request<'_>) -> Result<Reply> {
        let url = format!("{}/{}", self.root.as_str().trim_end_matches('/'), request.path);
        let mut response = self.send_to(&url, request).await?;
        // A renamed repository redirects. The client would follow that with a GET, whatever the method was.
        for _ in 0..REDIRECTS {
            let Some(url) = self.redirect_within_site(&response) else { break };
            response = self.send_to(url.as_str(), request).await?;
        }
        let (status, headers) = (response.status(), response.headers().clone());
        let stream = StreamReader::new(response.bytes_stream().map_err(io::Error::other));
        let body = request.expects.read(stream).await.map_err(|error| unreachable_at(&self.root, &error))?;
        Ok(Reply {
            status,
            headers,
            body: if status.is_success() { body } else { self.without_secret(body) },
        })
    }

    fn how_to_sign_in(&self) -> String {
        format!(
            "On that computer, give git's credential helper an access token for {} that may write to repositories \
             and read issues, or run `tea login add`.",
            authority(&self.root)
        )
    }
}

fn unreachable_at(site: &Url, error: &dyn std::error::Error) -> Error {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    let host = authority(site);
    Code::Unavailable.because(format!("Cannot reach {host}: {cause}. Check the network, and try again."))
}

#[cfg(test)]
mod tests {
    use reqwest::{Method, StatusCode};
    use tokio::{
        io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
        net::TcpListener,
    };

    use super::*;
    use crate::transport::Content;

    /// Answers one request with `head`, and gives its own address.
    async fn server(head: String) -> Url {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
        tokio::spawn(async move {
            let mut lines = BufReader::new(listener.accept().await.unwrap().0).lines();
            while !lines.next_line().await.unwrap().unwrap().is_empty() {}
            lines.get_mut().write_all(format!("HTTP/1.0 {head}\r\n\r\nbad secret").as_bytes()).await.unwrap();
        });
        url
    }

    #[tokio::test]
    async fn a_login_neither_follows_a_redirect_to_another_site_nor_comes_back_in_a_refusal() {
        let other = server("200 OK".into()).await;
        let own = server(format!("307 Moved\r\nLocation: {other}")).await;
        let request = Request { method: Method::GET, path: "version", body: None, expects: Content::Json };
        let reply =
            Http::new(own, Some(Login::Token("secret".into()))).unwrap().send(&request).await.unwrap();
        assert_eq!((reply.status, &*reply.body), (StatusCode::TEMPORARY_REDIRECT, "bad …".as_bytes()));
    }
}
