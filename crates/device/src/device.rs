//! What all work on this computer rests on.

use longarm_machine::sandbox::Sandbox;
use longarm_protocol::{DeviceId, frames::DeviceLimits};
use parking_lot::Mutex;

use crate::{home::Home, journal::Journal, options::Options, policy::Policy, sandbox};

pub struct Device {
    pub id: DeviceId,
    pub home: Home,
    pub options: Options,
    pub policy: Policy,
    pub journal: Journal,
    pub sandbox: Option<Sandbox>,
    limits: Mutex<DeviceLimits>,
}

impl Device {
    pub async fn new(id: DeviceId, home: Home, options: Options, journal: Journal) -> Self {
        let (policy, sandbox) = (Policy::new(&home), sandbox::find(&home, &options).await.ok());
        Self { id, home, options, policy, journal, sandbox, limits: Mutex::default() }
    }

    /// The operator's limits, as the gateway last gave them.
    pub fn limits(&self) -> DeviceLimits {
        *self.limits.lock()
    }

    pub fn set_limits(&self, limits: DeviceLimits) {
        *self.limits.lock() = limits;
    }
}
