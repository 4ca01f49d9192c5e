//! What this computer tells its gateway that it offers.

use longarm_protocol::{AllowedFolder, Features, Inventory};

use crate::{agents, home::Home, models, options::Options, policy::Rules, sandbox};

/// What a daemon started with `options` would offer now.
pub async fn inventory(home: &Home, options: &Options) -> Inventory {
    take(home, &Rules::load(home), options).await
}

pub async fn take(home: &Home, rules: &Rules, options: &Options) -> Inventory {
    let folders = rules
        .config
        .folders
        .iter()
        .map(|(path, &access)| AllowedFolder { path: path.display().to_string(), access });
    let agents: Vec<_> = agents::available(rules, options).into_iter().map(|agent| agent.name).collect();
    let mut agent_choices = agents::KnownChoices::stored(home);
    agent_choices.retain(|name, _| agents.contains(name));
    Inventory {
        os: std::env::consts::OS.into(),
        version: env!("CARGO_PKG_VERSION").into(),
        folders: folders.collect(),
        agents,
        agent_choices,
        model_servers: models::servers(rules, options).await,
        mcp_servers: rules.config.mcp_servers.keys().cloned().collect(),
        sandbox: sandbox::describe(home, options).await,
        problem: rules.problem.clone(),
        features: Some(Features::ours().clone()),
    }
}
