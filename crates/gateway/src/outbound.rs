//! The one HTTP client for addresses that other people choose. It reaches public HTTPS hosts only, apart from
//! those that the operator names, and follows no redirect.

mod addresses;

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, OnceLock},
    time::Duration,
};

pub use addresses::is_public;
use futures_util::{StreamExt, TryStreamExt};
use longarm_calls::Fetch;
use longarm_protocol::{Code, Error, Result, refuse};
use reqwest::{
    Client, Method, RequestBuilder, Response,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
use url::{Host, Url};

/// For a whole exchange, the answer's body included.
const PATIENCE: Duration = Duration::from_secs(10);

/// Under the minute at which hosts cut a call.
const UPLOAD_PATIENCE: Duration = Duration::from_secs(50);

const NOT_PUBLIC: &str =
    "is not a public address. The gateway's operator can allow it with --allow-private-host";

pub struct Outbound {
    private_hosts: Vec<String>,
    // Made at first use, since each loads the system's certificates.
    guarded: OnceLock<Client>,
    open: OnceLock<Client>,
}

impl Outbound {
    /// Each of `private_hosts` is `HOST` or `HOST:PORT`, and may be private and speak plain HTTP.
    pub fn new(private_hosts: Vec<String>) -> Self {
        Self { private_hosts, guarded: OnceLock::new(), open: OnceLock::new() }
    }

    /// Refuses what can be told from the URL alone. A name's addresses are checked when connecting.
    pub fn check(&self, url: &Url) -> Result<()> {
        if self.is_allowed_privately(url) {
            return Ok(());
        }
        let public = match url.host() {
            Some(Host::Ipv4(address)) => is_public(address.into()),
            Some(Host::Ipv6(address)) => is_public(address.into()),
            _ => true,
        };
        if !public {
            refuse!(NotAllowed, "{} {NOT_PUBLIC}.", host(url));
        }
        if url.scheme() != "https" {
            refuse!(
                NotAllowed,
                "Use an https:// address. The gateway's operator can allow plain HTTP to a host with --allow-private-host."
            );
        }
        Ok(())
    }

    /// A request to finish and pass to [`send`].
    pub fn request(&self, method: Method, url: &Url) -> Result<RequestBuilder> {
        self.check(url)?;
        let guarded = !self.is_allowed_privately(url);
        let slot = if guarded { &self.guarded } else { &self.open };
        let client = match slot.get() {
            Some(client) => client,
            None => {
                let client = build(guarded)?;
                slot.get_or_init(|| client)
            }
        };
        Ok(client.request(method, url.clone()))
    }

    pub fn for_uploads(self: Arc<Self>) -> Fetch {
        Box::new(move |address| {
            let unfit = |_| Code::InvalidArgument.because("Its download_url is no address.");
            let request = Url::parse(&address).map_err(unfit).and_then(|url| self.request(Method::GET, &url));
            Box::pin(async move {
                let response = successful(send(request?.timeout(UPLOAD_PATIENCE)).await?)?;
                Ok((response.content_length(), response.bytes_stream().map_err(failure).boxed()))
            })
        })
    }

    fn is_allowed_privately(&self, url: &Url) -> bool {
        let with_port = format!("{}:{}", host(url), url.port_or_known_default().unwrap_or_default());
        let names = |allowed: &String| {
            allowed.eq_ignore_ascii_case(host(url)) || allowed.eq_ignore_ascii_case(&with_port)
        };
        matches!(url.scheme(), "http" | "https") && self.private_hosts.iter().any(names)
    }
}

fn build(guarded: bool) -> Result<Client> {
    // A proxy would resolve names itself, past the guard.
    let client = Client::builder()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .timeout(PATIENCE)
        .user_agent(concat!("Longarm/", env!("CARGO_PKG_VERSION")));
    let client = if guarded { client.dns_resolver(PublicAddresses) } else { client };
    client.build().map_err(failure)
}

/// Sends a request. An error names the host and the cause, and not the rest of the URL, which may be a secret.
pub async fn send(request: RequestBuilder) -> Result<Response> {
    request.send().await.map_err(failure)
}

/// The body of a successful answer, of at most `limit` bytes.
pub async fn read(response: Response, limit: usize) -> Result<Vec<u8>> {
    let (mut response, mut body) = (successful(response)?, Vec::new());
    while let Some(chunk) = response.chunk().await.map_err(failure)? {
        if body.len() + chunk.len() > limit {
            refuse!(TooLarge, "The answer of {} is over the limit of {limit} bytes.", host(response.url()));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

fn successful(response: Response) -> Result<Response> {
    if !response.status().is_success() {
        refuse!(Unavailable, "{} answered {}.", host(response.url()), response.status());
    }
    Ok(response)
}

fn host(url: &Url) -> &str {
    url.host_str().unwrap_or_default()
}

fn failure(error: reqwest::Error) -> Error {
    let host = error.url().map_or("the host", host).to_owned();
    let (is_unconnected, error) = (error.is_connect(), anyhow::Error::from(error.without_url()));
    let cause = match error.root_cause().to_string() {
        // How TLS takes an answer in plain HTTP.
        cause if cause.contains("InvalidContentType") => {
            "that port does not speak HTTPS. Check the port and the scheme".into()
        }
        cause if is_unconnected && !cause.contains(NOT_PUBLIC) => {
            format!("{cause}. Check the host and the port")
        }
        cause => cause,
    };
    Code::Unavailable.because(format!("The request to {host} failed: {cause}."))
}

/// The connection goes to the very addresses that were checked, so a name cannot change its answer in between.
struct PublicAddresses;

impl Resolve for PublicAddresses {
    fn resolve(&self, name: Name) -> Resolving {
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let public: Vec<SocketAddr> = found.filter(|address| is_public(address.ip())).collect();
            if public.is_empty() {
                return Err(io::Error::other(format!("it {NOT_PUBLIC}")).into());
            }
            Ok(Box::new(public.into_iter()) as Addrs)
        })
    }
}
