//! What outlives a call, and is shared by the tools.

use std::sync::Arc;

use crate::{
    agents::Agents, checkpoints::Checkpoints, commands::Terminals, device::Device, job::Running, mcp,
    models::Models,
};

pub struct Services {
    pub device: Arc<Device>,
    pub running: Running,
    pub checkpoints: Checkpoints,
    pub agents: Arc<Agents>,
    pub models: Arc<Models>,
    pub mcp_servers: mcp::Servers,
    pub terminals: Terminals,
}

impl Services {
    pub fn new(device: Arc<Device>) -> Self {
        let models = Arc::new(Models::new(device.clone()));
        Self {
            running: Running::default(),
            checkpoints: Checkpoints::new(device.clone()),
            agents: Arc::new(Agents::new(device.clone(), models.clone())),
            mcp_servers: mcp::Servers::default(),
            terminals: Terminals::default(),
            models,
            device,
        }
    }
}
