//! The MCP servers on this computer.

mod connection;
mod http;
mod screen;
mod stdio;

use std::{collections::HashMap, sync::Arc};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use longarm_protocol::{Code, Error, Result, budget, refuse};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::connection::Connection;
pub use self::connection::Tool;
use crate::{
    config::{McpServer, McpTransport},
    policy::Policy,
};

/// The servers in use. Each starts when first needed, and runs until the owner changes or removes it.
#[derive(Default)]
pub struct Servers(Mutex<HashMap<String, Arc<Server>>>);

type Connecting = Shared<BoxFuture<'static, Result<Arc<Connection>>>>;

pub struct Server {
    pub name: String,
    pub settings: McpServer,
    connection: Mutex<Option<Connecting>>,
    withdrawn: CancellationToken,
}

impl Servers {
    pub fn get(&self, policy: &Policy, name: &str) -> Result<Arc<Server>> {
        let rules = policy.rules();
        let Some(settings) = rules.config.mcp_servers.get(name) else {
            let known: Vec<_> = rules.config.mcp_servers.keys().collect();
            refuse!(
                NotFound,
                "The computer has no MCP server {:?}, only {known:?}. The user adds one there with `longarm device mcp add`.",
                budget::brief(name, 200)
            );
        };
        let mut servers = self.0.lock();
        if let Some(server) =
            servers.get(name).filter(|it| it.settings == *settings && !it.withdrawn.is_cancelled())
        {
            return Ok(server.clone());
        }
        let (connection, withdrawn) = Default::default();
        let server =
            Arc::new(Server { name: name.to_owned(), settings: settings.clone(), connection, withdrawn });
        servers.insert(name.to_owned(), server.clone());

        let (watched, mut changes) = (server.clone(), policy.changes());
        tokio::spawn(async move {
            let _ = changes
                .wait_for(|rules| rules.config.mcp_servers.get(&watched.name) != Some(&watched.settings))
                .await;
            watched.withdrawn.cancel();
            watched.connection.lock().take();
        });
        Ok(server)
    }
}

impl Server {
    /// Callers share one start, which goes on if they give up: a first start may have to download the server.
    pub async fn connection(self: &Arc<Self>) -> Result<Arc<Connection>> {
        let is_usable =
            |known: &Connecting| known.peek().is_none_or(|it| it.as_ref().is_ok_and(|it| it.is_open()));
        let connecting = {
            let mut known = self.connection.lock();
            known.take_if(|known| !is_usable(known));
            known.get_or_insert_with(|| self.clone().connect()).clone()
        };
        connecting.await
    }

    fn connect(self: Arc<Self>) -> Connecting {
        let opening = async move {
            self.unless_withdrawn(Connection::open(&self.name, &self.settings.transport)).await.map(Arc::new)
        };
        let connecting = opening.boxed().shared();
        tokio::spawn(connecting.clone());
        connecting
    }

    /// Asking changes nothing, so it is tried again if the connection turns out to be stale.
    pub async fn tools(self: &Arc<Self>) -> Result<Vec<Tool>> {
        let connection = self.connection().await?;
        match connection.tools().await {
            Err(_) if !connection.is_open() => self.connection().await?.tools().await,
            listed => listed,
        }
    }

    pub async fn unless_withdrawn<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.withdrawn.run_until_cancelled(work).await.unwrap_or_else(|| Err(self.withdrawal()))
    }

    fn withdrawal(&self) -> Error {
        Code::NotAllowed
            .because(format!("The user changed or removed the MCP server {:?} meanwhile.", self.name))
    }
}
