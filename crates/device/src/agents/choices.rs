//! The models and efforts that each agent offered when it last ran. Only a running agent can say.

use std::{collections::BTreeMap, fs};

use longarm_protocol::{AgentChoices, budget};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{blocking::blocking, home::Home};

const FILE: &str = "agent-choices.json";
const LIST_WEIGHT: usize = 1_500;

pub struct KnownChoices {
    by_agent: Mutex<BTreeMap<String, AgentChoices>>,
    changed: Notify,
}

impl KnownChoices {
    pub fn load(home: &Home) -> Self {
        Self { by_agent: Self::stored(home).into(), changed: Notify::new() }
    }

    pub fn stored(home: &Home) -> BTreeMap<String, AgentChoices> {
        fs::read(home.device(FILE))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok())
            .unwrap_or_default()
    }

    pub fn note(&self, agent: &str, offered: AgentChoices) {
        let mut by_agent = self.by_agent.lock();
        let known = by_agent.get(agent).cloned().unwrap_or_default();
        // A model that has no efforts says nothing of the others'.
        let efforts = if offered.efforts.is_empty() { known.efforts.clone() } else { offered.efforts };
        let [models, efforts] = [offered.models, efforts].map(|list| budget::fitted(list, LIST_WEIGHT));
        let offered = AgentChoices { models, efforts };
        if offered != known {
            by_agent.insert(agent.into(), offered);
            self.changed.notify_one();
        }
    }

    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub async fn save(&self, home: &Home) {
        let (home, json) =
            (home.clone(), serde_json::to_vec(&*self.by_agent.lock()).expect("they are plain data"));
        if let Err(error) = blocking(move || home.replace(FILE, &json)).await {
            tracing::warn!(%error, "cannot save the agents' models");
        }
    }
}
