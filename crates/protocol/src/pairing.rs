//! The HTTP requests that a device makes of its gateway.

use serde::{Deserialize, Serialize};

use crate::DeviceId;

/// `POST` a [`Request`], get [`Paired`], or 202 while an offer waits for its answer. `DELETE` with the credential as bearer unpairs.
pub const PAIR_PATH: &str = "/device/pair";

/// `POST` an [`Offer`], get [`Offered`].
pub const OFFER_PATH: &str = "/device/offer";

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

/// Asks to be paired by a person in a browser.
#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Offered {
    /// For the [`Request`], which is repeated until the person has answered.
    pub code: String,
    /// For the person.
    pub short_code: String,
    pub link: String,
    /// How long the offer stands.
    pub seconds: u64,
}
