//! The model servers of one computer, and the names that its models go by.

use std::{collections::HashMap, sync::Arc};

use futures_util::future::join_all;
use longarm_protocol::{Code, Error, Result, budget, refuse};
use parking_lot::Mutex;
use url::{Position, Url};

use crate::{Address, Kind, Model, Server};

const USUAL_PORTS: [(u16, Kind); 4] =
    [(1234, Kind::LmStudio), (11434, Kind::Ollama), (8080, Kind::LlamaServer), (9931, Kind::LlamaServer)];

/// Keeps what is known of each server, and which of its models are in use, across changes to the config.
#[derive(Default)]
pub struct Registry(Mutex<HashMap<Url, Arc<Server>>>);

impl Registry {
    /// The servers that were `added` and, with `discovery`, the usual ports. Nothing is asked of them yet.
    pub fn fleet(&self, added: &[Address], discovery: bool) -> Fleet {
        let usual = USUAL_PORTS
            .into_iter()
            .filter(|&(port, _)| discovery && added.iter().all(|address| address.local_port() != Some(port)))
            .filter_map(|(port, kind)| {
                Some((Address::parse(&format!("127.0.0.1:{port}")).ok()?, Some(kind)))
            });
        let mut known = self.0.lock();
        let server = |(address, usual): (Address, _)| match known.get(&address.url) {
            Some(server) if server.address == address && server.usual == usual => server.clone(),
            earlier => {
                let residences = earlier.map(|server| server.residences.clone()).unwrap_or_default();
                let server = Arc::new(Server::new(address, usual, residences));
                known.insert(server.address.url.clone(), server.clone());
                server
            }
        };
        Fleet {
            servers: added.iter().map(|address| (address.clone(), None)).chain(usual).map(server).collect(),
        }
    }
}

pub struct Fleet {
    pub servers: Vec<Arc<Server>>,
}

pub struct Listed {
    /// Its key, followed by `@host:port` if another server has the same.
    pub name: String,
    pub server: Arc<Server>,
    pub model: Model,
}

impl Listed {
    fn qualified(&self) -> String {
        format!("{}@{}", self.model.key, &self.server.address.url[Position::BeforeHost..Position::AfterPort])
    }

    fn answers_to(&self, name: &str) -> bool {
        let key = &self.model.key;
        let instances = self.model.instances.iter().map(|instance| instance.id.as_str());
        let mut names = instances.chain([key, key.trim_end_matches(":latest")]);
        names.any(|known| known.eq_ignore_ascii_case(name)) || self.qualified().eq_ignore_ascii_case(name)
    }
}

impl Fleet {
    /// The servers that were added, or that answer or have answered on the usual ports.
    pub async fn present(&self) -> Vec<Arc<Server>> {
        let asked =
            self.servers.iter().map(|server| async { server.is_present().await.then(|| server.clone()) });
        join_all(asked).await.into_iter().flatten().collect()
    }

    /// Each of those, with its models or why it gave none.
    pub async fn survey(&self) -> Vec<(Arc<Server>, Result<Vec<Model>>)> {
        let listing = |server: Arc<Server>| async {
            let models = server.models().await.map(|(_, models)| models);
            (server, models)
        };
        join_all(self.present().await.into_iter().map(listing)).await
    }

    /// Every model, and what is wrong with the servers that gave none.
    pub async fn models(&self) -> (Vec<Listed>, Vec<Error>) {
        let (mut all, mut problems) = (Vec::new(), Vec::new());
        for (server, listing) in self.survey().await {
            let listed = |model: Model| Listed { name: model.key.clone(), server: server.clone(), model };
            match listing {
                Ok(models) => all.extend(models.into_iter().map(listed)),
                Err(problem) => problems.push(problem),
            }
        }
        let mut copies = HashMap::<String, usize>::new();
        for listed in &all {
            *copies.entry(listed.name.clone()).or_default() += 1;
        }
        for listed in all.iter_mut().filter(|listed| copies[&listed.name] > 1) {
            listed.name = listed.qualified();
        }
        if !self.servers.iter().any(|server| server.is_known()) {
            problems.push(Code::Unavailable.because(
                "No model server was found. On that computer, start LM Studio's server, Ollama or llama-server, \
                 or run: longarm device model-server add URL",
            ));
        }
        (all, problems)
    }

    pub async fn find(&self, name: &str) -> Result<Listed> {
        let name = name.trim();
        let (all, problems) = self.models().await;
        let (mut matches, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|listed| listed.answers_to(name));
        if let Some(exact) = matches.iter().position(|listed| listed.name == name) {
            return Ok(matches.swap_remove(exact));
        }
        let names = |models: &[Listed]| {
            budget::brief(&models.iter().map(|listed| &*listed.name).collect::<Vec<_>>().join(", "), 3000)
        };
        let problems: String = problems.iter().map(|problem| format!(" {problem}")).collect();
        let name = budget::brief(name, 400);
        match matches.len() {
            1 => Ok(matches.remove(0)),
            0 if others.is_empty() && !problems.is_empty() => {
                refuse!(Unavailable, "{}", problems.trim_start())
            }
            0 if others.is_empty() => {
                refuse!(NotFound, "This computer has no local models. Download one first.")
            }
            0 => refuse!(
                NotFound,
                "There is no local model {name}. Choose one of: {}.{problems}",
                names(&others)
            ),
            _ => refuse!(
                InvalidArgument,
                "Several models are called {name}. Choose one of: {}.",
                names(&matches)
            ),
        }
    }

    /// The server at `url`, which must be one of ours: a caller never chooses where the daemon connects.
    pub fn at(&self, url: &str) -> Result<Arc<Server>> {
        let wanted = Address::parse(url)?;
        let same_port =
            |address: &Address| wanted.local_port().is_some() && address.local_port() == wanted.local_port();
        let exact = self.servers.iter().find(|server| server.address.url == wanted.url);
        match exact.or_else(|| self.servers.iter().find(|server| same_port(&server.address))) {
            Some(server) => Ok(server.clone()),
            None => refuse!(
                NotFound,
                "{0} is not one of this computer's model servers. Its owner can run: longarm device model-server add {0}",
                wanted.base()
            ),
        }
    }

    /// The server at `url`; else the only one, or the only one of these `kinds`.
    pub async fn choose(&self, url: Option<&str>, kinds: &[Kind]) -> Result<Arc<Server>> {
        if let Some(url) = url {
            return self.at(url);
        }
        self.survey().await;
        let suits = |server: &&Arc<Server>| server.kind().is_none_or(|kind| kinds.contains(&kind));
        let known: Vec<_> = self.servers.iter().filter(|server| server.is_known()).collect();
        let suitable: Vec<_> = known.iter().copied().filter(suits).collect();
        // An LM Studio that has not run yet is not known, and is still the one to start.
        let unseen: Vec<_> = self.servers.iter().filter(suits).take(1).collect();
        match [suitable, unseen, known].into_iter().find(|choices| !choices.is_empty()).as_deref() {
            Some([only]) => Ok(Arc::clone(only)),
            Some(several) => {
                let urls: Vec<_> = several.iter().map(|server| server.address.base()).collect();
                refuse!(InvalidArgument, "Say which server: {}.", urls.join(", "))
            }
            None => refuse!(
                Unavailable,
                "This computer has no model server. Its owner can run: longarm device model-server add URL"
            ),
        }
    }
}
