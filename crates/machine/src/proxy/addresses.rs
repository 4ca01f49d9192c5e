//! Looks each host up once for many connections. Name servers drop some of the hundreds of queries that an install makes.

use std::{
    collections::HashMap,
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{net::lookup_host, sync::OnceCell};

use super::gate::Destination;

const KEPT_FOR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Addresses(Mutex<HashMap<(String, u16), Arc<Lookup>>>);

struct Lookup {
    began: Instant,
    found: OnceCell<Vec<SocketAddr>>,
}

impl Addresses {
    pub async fn of(&self, Destination { host, port }: &Destination) -> io::Result<Vec<SocketAddr>> {
        let lookup = {
            let mut known = self.0.lock();
            known.retain(|_, lookup| lookup.began.elapsed() < KEPT_FOR);
            let begin = || Arc::new(Lookup { began: Instant::now(), found: OnceCell::new() });
            known.entry((host.clone(), *port)).or_insert_with(begin).clone()
        };
        let look_up = async || lookup_host((&**host, *port)).await.map(Vec::from_iter);
        lookup.found.get_or_try_init(look_up).await.cloned()
    }
}
