//! Reads the first request on a connection to the proxy.

use http::{HeaderValue, Uri};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::gate::Destination;

const LONGEST_HEAD: usize = 64 * 1024;

/// Headers that are for us, or that we set. The request's own `Host` could name another site.
const NOT_PASSED_ON: [&str; 5] =
    ["connection", "host", "keep-alive", "proxy-authorization", "proxy-connection"];

pub(super) struct Request {
    pub destination: Destination,
    /// The address, with a scheme for a tunnel too.
    pub url: Uri,
    /// What arrived after the head.
    pub early_bytes: Vec<u8>,
    method: String,
    headers: Vec<u8>,
}

impl Request {
    /// `None` unless it is `CONNECT host:port`, or a request for an `http://` address.
    pub async fn read(client: &mut (impl AsyncRead + Unpin)) -> Option<Self> {
        let mut received = Vec::with_capacity(4096);
        while received.len() < LONGEST_HEAD && client.read_buf(&mut received).await.ok()? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; 128];
            let mut head = httparse::Request::new(&mut headers);
            if let httparse::Status::Complete(length) = head.parse(&received).ok()? {
                return Self::new(&head, &received[length..]);
            }
        }
        None
    }

    fn new(head: &httparse::Request, early_bytes: &[u8]) -> Option<Self> {
        let (method, target) = (head.method?, head.path?);
        let (url, usual_port): (Uri, _) = match method {
            "CONNECT" => (format!("https://{target}").parse().ok()?, 443),
            _ => (target.parse().ok().filter(|url: &Uri| url.scheme_str() == Some("http"))?, 80),
        };
        // The name is shown to a person, so it may hold nothing but a name.
        let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:[]".contains(&byte);
        url.authority().filter(|name| name.as_str().len() < 260 && name.as_str().bytes().all(plain))?;

        let mut headers = Vec::new();
        let mut connection = "close";
        for header in head.headers.iter().filter(|_| method != "CONNECT") {
            if header.name.eq_ignore_ascii_case("upgrade") {
                connection = "upgrade, close";
            }
            if !NOT_PASSED_ON.iter().any(|name| header.name.eq_ignore_ascii_case(name)) {
                headers.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        if method != "CONNECT" {
            // A client would send its next request down an open connection, whatever its host.
            headers.extend(format!("Connection: {connection}\r\n").bytes());
        }
        let destination = Destination::new(url.host()?, url.port_u16().unwrap_or(usual_port));
        Some(Self { destination, url, early_bytes: early_bytes.to_vec(), method: method.to_owned(), headers })
    }

    pub fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    pub fn head_for_origin(&self) -> Vec<u8> {
        self.head(self.url.path_and_query().map_or("/", |path| path.as_str()), None)
    }

    pub fn head_for_proxy(&self, login: Option<&HeaderValue>) -> Vec<u8> {
        let target = if self.is_tunnel() { self.authority().to_owned() } else { self.url.to_string() };
        self.head(&target, login)
    }

    fn authority(&self) -> &str {
        self.url.authority().map_or("", |authority| authority.as_str())
    }

    fn head(&self, target: &str, login: Option<&HeaderValue>) -> Vec<u8> {
        let start = format!("{} {target} HTTP/1.1\r\nHost: {}\r\n", self.method, self.authority());
        let login = login.map(|login| [b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
        [start.as_bytes(), &login.unwrap_or_default(), &self.headers, b"\r\n"].concat()
    }
}
