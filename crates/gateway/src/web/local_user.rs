//! Which user of this computer a loopback connection comes from.
//!
//! Browsers send a cookie to every port of its host. So on `http://127.0.0.1`, any local user's server that the person
//! visits is handed their session. Tying the session to the user who signed in makes that copy useless.

use std::{
    net::{IpAddr, SocketAddr},
    sync::Arc,
};

use tokio::sync::OnceCell;

/// One for each connection. Looking takes milliseconds, since the kernel walks its whole table of sockets.
#[derive(Clone)]
pub struct LocalUser {
    server_port: u16,
    user: Arc<OnceCell<u32>>,
}

impl LocalUser {
    pub fn at(server_port: u16) -> Self {
        Self { server_port, user: Arc::default() }
    }

    /// A miss is not kept: the table can change while it is read.
    pub(super) async fn get(&self, client: SocketAddr) -> Option<u32> {
        let look_up = || async { look_up(client, self.server_port).await.ok_or(()) };
        self.user.get_or_try_init(look_up).await.ok().copied()
    }
}

/// The owner of the socket at `client`. `None` on systems other than Linux, which have no such table.
async fn look_up(client: SocketAddr, server_port: u16) -> Option<u32> {
    let (mapped, server) = (client.ip().to_canonical(), format!(":{server_port:04X}"));
    let candidates = match mapped {
        IpAddr::V4(address) => {
            vec![("tcp", address.octets().to_vec()), ("tcp6", address.to_ipv6_mapped().octets().to_vec())]
        }
        IpAddr::V6(address) => vec![("tcp6", address.octets().to_vec())],
    };
    for (table, octets) in candidates {
        let words: String =
            octets.as_chunks().0.iter().map(|&word| format!("{:08X}", u32::from_ne_bytes(word))).collect();
        let own = format!("{words}:{:04X}", client.port());
        let sockets = tokio::fs::read_to_string(format!("/proc/net/{table}")).await.ok()?;
        for socket in sockets.lines().filter(|line| line.contains(&own)) {
            // A closed socket has no inode, and is shown as root's.
            if let [_, local, remote, _, _, _, _, user, _, inode, ..] =
                socket.split_whitespace().collect::<Vec<_>>()[..]
                && local == own
                && remote.ends_with(&server)
                && inode != "0"
            {
                return user.parse().ok();
            }
        }
    }
    None
}
