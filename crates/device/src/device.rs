//! What all work on this computer rests on.

use std::sync::Arc;

use longarm_machine::sandbox::Sandbox;
use longarm_protocol::{DeviceId, frames::DeviceLimits};
use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{
    agent_slots::AgentSlots, home::Home, journal::Journal, options::Options, policy::Policy, sandbox,
    servers::Servers, session::Session,
};

pub struct Device {
    pub id: DeviceId,
    pub home: Home,
    pub options: Options,
    pub policy: Policy,
    pub journal: Journal,
    pub sandbox: Option<Sandbox>,
    pub servers: Servers,
    pub agent_slots: AgentSlots,
    /// The latest connection to the gateway, which may have ended.
    pub session: watch::Sender<Option<Arc<Session>>>,
    limits: Mutex<DeviceLimits>,
}

impl Device {
    pub async fn new(id: DeviceId, home: Home, options: Options, journal: Journal) -> Self {
        let (policy, sandbox) = (Policy::new(&home), sandbox::find(&home, &options).await.ok());
        let (servers, agent_slots, session, limits) = Default::default();
        Self { id, home, options, policy, journal, sandbox, servers, agent_slots, session, limits }
    }

    /// The operator's limits, as the gateway last gave them.
    pub fn limits(&self) -> DeviceLimits {
        *self.limits.lock()
    }

    pub fn set_limits(&self, limits: DeviceLimits) {
        *self.limits.lock() = limits;
    }
}
