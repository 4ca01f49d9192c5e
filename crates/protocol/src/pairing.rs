//! The HTTP requests that a device makes of its gateway.

use serde::{Deserialize, Serialize};

use crate::DeviceId;

/// `POST` a [`Request`], get [`Paired`]. `DELETE` with the credential as bearer unpairs.
pub const PAIR_PATH: &str = "/device/pair";

/// The WebSocket, opened with the credential as bearer. 410 means that the device is not paired any more.
pub const LINK_PATH: &str = "/device/link";

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub code: String,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Paired {
    pub device_id: DeviceId,
    pub name: String,
    pub account: String,
    pub credential: String,
}
