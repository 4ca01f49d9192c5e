//! Local models: their servers, their defaults, and conversations with them.

mod defaults;
mod peer;
mod session;
mod turn;

use std::sync::Arc;

use longarm_models::{Event, Fleet, Registry};
use longarm_protocol::{Result, budget, refuse, tools::Bulky};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

pub use self::{
    defaults::Defaults,
    session::{Session, Turn},
    turn::{Request, attach},
};
use crate::{device::Device, job::Job, options::Options, policy::Rules};

/// The most that one field of a task's result may weigh. No task here has more than two large ones.
const FIELD_WEIGHT: usize = 7_000;

pub struct Models {
    device: Arc<Device>,
    registry: Registry,
    /// Work on a session shares this, and stops at the token. Deleting them all takes it alone.
    pub sessions_in_use: RwLock<CancellationToken>,
}

impl Models {
    pub fn new(device: Arc<Device>) -> Self {
        Self { device, registry: Registry::default(), sessions_in_use: RwLock::default() }
    }

    pub fn fleet(&self) -> Result<Fleet> {
        let rules = self.device.policy.rules();
        if let Some(problem) = &rules.problem {
            refuse!(NotAllowed, "The computer {problem}.");
        }
        Ok(self.registry.fleet(&rules.config.model_servers, !self.device.options.no_discovery))
    }
}

/// The servers that were added, and those that answer on the usual ports.
pub async fn servers(rules: &Rules, options: &Options) -> Vec<String> {
    let fleet = Registry::default().fleet(&rules.config.model_servers, !options.no_discovery);
    let name = |server: &longarm_models::Server| match server.kind() {
        Some(_) => server.to_string(),
        None => server.address.base().to_owned(),
    };
    fleet.present().await.iter().map(|server| name(server)).collect()
}

/// A listener that shows the phase and passes over the rest.
pub fn show_phase(job: &Job) -> impl FnMut(Event<'_>) + Send {
    move |event| {
        if let Event::Phase(phase) = event {
            job.show_phase(phase.to_string());
        }
    }
}

/// The field `name` of a result. A value too large for that goes to the end of the output, which is paged.
pub async fn fit_or_say<T: Serialize>(job: &Job, name: &str, value: T) -> Bulky<T> {
    if budget::weight_of_json(&value) <= FIELD_WEIGHT {
        return Bulky::Here(value);
    }
    let text = match json!(value) {
        Value::String(text) => text,
        other => other.to_string(),
    };
    job.say(&format!("\n<{name}>\n{text}\n</{name}>\n")).await;
    Bulky::InOutput(format!("Too long for this field: it is in output, between <{name}> tags."))
}
