//! Reaches a device on this gateway, or on the replica that holds its link.

use chrono::SecondsFormat;
use longarm_protocol::{DeviceId, Fields, Result, frames::Operation, refuse};

use super::{Device, facts};
use crate::Gateway;

pub async fn is_online(gateway: &Gateway, device: &Device) -> bool {
    match (gateway.links.get(device.id), &gateway.relay) {
        (Some(_), _) => true,
        (None, Some(relay)) => relay.is_linked(device.id).await.unwrap_or(device.link_id.is_some()),
        (None, None) => false,
    }
}

/// Tells the device's link that the ledger has news for it. If this is lost, the sweeper repeats it.
pub fn request_sync(gateway: &Gateway, device: DeviceId) {
    match (gateway.links.get(device), &gateway.relay) {
        (Some(link), _) => link.request_sync(),
        (None, Some(relay)) => relay.request_sync(device),
        (None, None) => {}
    }
}

/// Runs a query on the device.
pub async fn ask(gateway: &Gateway, device: &Device, operation: Operation) -> Result<Fields> {
    let reply = match (gateway.links.get(device.id), &gateway.relay) {
        (Some(link), _) => Some(link.ask(operation).await?),
        (None, Some(relay)) => relay.ask(device.id, operation).await?,
        (None, None) => None,
    };
    let Some(reply) = reply else {
        let seen =
            device.last_seen.map_or("never".into(), |time| time.to_rfc3339_opts(SecondsFormat::Secs, true));
        refuse!(
            DeviceOffline,
            "{:?} is offline (last seen: {seen}). The user must wake it and run `longarm device run`.",
            device.name
        );
    };
    facts::apply(gateway, device.id, None, &reply.facts).await?;
    Ok(reply.fields)
}
