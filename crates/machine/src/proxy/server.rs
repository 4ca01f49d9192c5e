//! Carries connections from inside a sandbox to the hosts that its gate allows.

use std::{
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::LazyLock,
    time::Duration,
};

use hyper_util::client::proxy::matcher::Matcher;
use tokio::{
    io::{
        AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, copy,
        copy_bidirectional_with_sizes, copy_buf,
    },
    net::{TcpListener, TcpStream},
    task::JoinSet,
};

use super::{
    gate::{Destination, Gate},
    request::Request,
};

/// Further ones wait, so that a sandbox cannot use up the daemon's descriptors.
const MOST_CONNECTIONS: usize = 256;
const BUFFER: usize = 32 * 1024;

/// The proxy that this computer itself must use.
static OUTER_PROXY: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);

/// Hands each connection to `carry`, until dropped.
pub(crate) async fn serve<Carried: Future<Output: Send> + Send + 'static>(
    listener: TcpListener,
    carry: impl Fn(TcpStream) -> Carried,
) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                Ok((client, _)) => drop(connections.spawn(carry(client))),
                // Out of descriptors: some will come free.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }
}

pub(crate) async fn connect_to_own_port(port: u16) -> io::Result<TcpStream> {
    let addresses: [SocketAddr; 2] = [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()];
    TcpStream::connect(&addresses[..]).await
}

pub(crate) async fn proxy(mut client: TcpStream, gate: &Gate) -> io::Result<()> {
    let Some(request) = Request::read(&mut client).await else {
        return refuse(
            client,
            "400 Bad Request",
            "this is an HTTP proxy; send CONNECT or an http:// address",
        )
        .await;
    };
    let destination = &request.destination;
    match open(&request, gate, &mut client).await {
        Ok(Some(mut server)) => {
            server.write_all(&request.early_bytes).await?;
            if request.is_tunnel() {
                relay(client, server).await
            } else {
                relay_one_request(client, server).await
            }
        }
        Ok(None) => {
            refuse(client, "403 Forbidden", &format!("access to {destination} was not approved")).await
        }
        Err(error) => {
            refuse(client, "502 Bad Gateway", &format!("cannot reach {destination}: {error}")).await
        }
    }
}

/// Connects and passes the request's head on. `None` if that is not allowed.
async fn open(request: &Request, gate: &Gate, client: &mut TcpStream) -> io::Result<Option<TcpStream>> {
    let destination = &request.destination;
    // Even looking a name up would send it out.
    if !gate.allows(destination).await {
        return Ok(None);
    }
    if let Some(outer) = OUTER_PROXY.intercept(&request.url) {
        let (Some("http"), Some(host)) = (outer.uri().scheme_str(), outer.uri().host()) else {
            return Err(io::Error::other("this computer's own proxy must be an http:// one"));
        };
        let address = Destination::new(host, outer.uri().port_u16().unwrap_or(80));
        let mut server = TcpStream::connect((address.host, address.port)).await?;
        server.write_all(&request.head_for_proxy(outer.basic_auth())).await?;
        return Ok(Some(server));
    }

    let addresses = gate.addresses.of(destination).await?;
    if !destination.is_literal() && !gate.always_allows(destination) {
        // Whoever owns a name can point it at this computer, which is not what the person agreed to.
        for address in addresses.iter().filter(|address| is_local(address.ip())) {
            if !gate.allows(&Destination::new(&address.ip().to_string(), address.port())).await {
                return Ok(None);
            }
        }
    }
    let mut server = TcpStream::connect(&*addresses).await?;
    if request.is_tunnel() {
        client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
    } else {
        server.write_all(&request.head_for_origin()).await?;
    }
    Ok(Some(server))
}

fn is_local(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => address.is_loopback() || address.is_unspecified() || address.is_link_local(),
        IpAddr::V6(address) => {
            address.is_loopback() || address.is_unspecified() || address.is_unicast_link_local()
        }
    }
}

pub(crate) async fn relay(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER, BUFFER).await.map(drop)
}

async fn relay_one_request(mut client: TcpStream, mut server: TcpStream) -> io::Result<()> {
    client.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (from_server, mut to_server)) = (client.split(), server.split());
    let upload = async {
        copy(&mut from_client, &mut to_server).await?;
        to_server.shutdown().await
    };
    let download = async {
        let mut from_server = BufReader::with_capacity(BUFFER, from_server);
        announce_the_close(&mut from_server, &mut to_client).await?;
        copy_buf(&mut from_server, &mut to_client).await?;
        to_client.shutdown().await
    };
    // A server may answer before it has read all, and then refuse the rest.
    tokio::join!(upload, download).1
}

/// The server was told to close, and need not say so. A client would then send its next request into the void.
async fn announce_the_close(
    server: &mut (impl AsyncBufRead + Unpin),
    client: &mut (impl AsyncWrite + Unpin),
) -> io::Result<()> {
    let mut is_in_interim_head = false;
    loop {
        let mut line = Vec::new();
        server.take(BUFFER as u64).read_until(b'\n', &mut line).await?;
        client.write_all(&line).await?;
        match line.get(9..12).filter(|_| line.starts_with(b"HTTP/1.")) {
            _ if is_in_interim_head => is_in_interim_head = !line.trim_ascii().is_empty(),
            None | Some(b"101") => return Ok(()),
            Some([b'1', ..]) => is_in_interim_head = true,
            Some(_) => return client.write_all(b"Connection: close\r\n").await,
        }
    }
}

async fn refuse(mut client: TcpStream, status: &str, reason: &str) -> io::Result<()> {
    let body = format!("Longarm's sandbox: {reason}\n");
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    client.write_all((head + &body).as_bytes()).await?;
    client.shutdown().await?;
    // Closing with input unread would reset the connection, and lose the answer.
    copy(&mut client, &mut tokio::io::sink()).await.map(drop)
}
