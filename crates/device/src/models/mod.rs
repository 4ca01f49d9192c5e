//! Local models: sessions, single questions, embeddings, and looking after their servers.

pub mod admin;
pub mod catalogue;
mod session;
pub mod sessions;
pub mod transcript;
mod turn;

use longarm_models::{Event, Fleet, Registry};
use longarm_protocol::{Fields, Result, budget, fields, refuse};
use serde_json::Value;
pub use sessions::{close_peer, open_peer, peer_turn};
use tokio::sync::RwLock;
use tokio_util::sync::CancellationToken;

use crate::{Options, daemon::Daemon, policy::Rules, tasks::Job};

/// The most that one field of a task's result may weigh. No task here has more than two large ones.
const FIELD_WEIGHT: usize = 7_000;

#[derive(Default)]
pub struct Models {
    registry: Registry,
    /// Work on a session shares this, and stops at the token. Deleting them all takes it alone.
    sessions_in_use: RwLock<CancellationToken>,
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

fn fleet(daemon: &Daemon) -> Result<Fleet> {
    let rules = daemon.policy.rules();
    if let Some(problem) = &rules.problem {
        refuse!(NotAllowed, "The computer {problem}.");
    }
    Ok(daemon.models.registry.fleet(&rules.config.model_servers, !daemon.options.no_discovery))
}

/// A listener that shows the phase and passes over the rest.
fn show_phase(job: &Job) -> impl FnMut(Event<'_>) + Send {
    move |event| {
        if let Event::Phase(phase) = event {
            job.set(fields! { "phase": phase });
        }
    }
}

/// Sets a field of the result. A value too large for that goes to the end of the output, which is paged.
async fn set_or_say(job: &Job, name: &str, mut value: Value) {
    if budget::weight_of_json(&value) > FIELD_WEIGHT {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        job.say(&format!("\n<{name}>\n{text}\n</{name}>\n")).await;
        value = format!("Too long for this field: it is in output, between <{name}> tags.").into();
    }
    job.set(Fields::from_iter([(name.to_owned(), value)]));
}
