//! Which device a call means. It is never guessed: work on the wrong computer cannot be taken back.

use std::sync::Arc;

use longarm_protocol::{AccountId, Code, DeviceId, Result, refuse};

use super::Device;
use crate::{Gateway, names};

const MAX_CHOICES_SHOWN: usize = 20;

/// How a call names its device, if at all.
#[derive(Clone, Copy)]
pub struct Stated<'a> {
    pub id: Option<DeviceId>,
    pub name: Option<&'a str>,
}

/// The device that a workspace or peer fixes. Refuses a stated one that differs.
pub async fn fixed(
    gateway: &Gateway,
    account: AccountId,
    id: DeviceId,
    stated: Stated<'_>,
) -> Result<Arc<Device>> {
    let device = super::get(gateway, account, id).await?;
    let differing = match stated {
        Stated { id: Some(other), .. } if other != id => {
            super::get(gateway, account, other).await.map(|_| "device_id")?
        }
        Stated { name: Some(name), .. }
            if !is_called(&names::key(name), &device.name, device.remark.as_deref()) =>
        {
            "device_name"
        }
        _ => return Ok(device),
    };
    refuse!(
        BindingMismatch,
        "{differing} differs: this workspace or peer is on {:?}. Repeat the call without {differing}, or with device_id \"{id}\".",
        device.name
    )
}

/// The device for a call that nothing fixes.
pub async fn choose(gateway: &Gateway, account: AccountId, stated: Stated<'_>) -> Result<Arc<Device>> {
    if let Some(id) = stated.id {
        return super::get(gateway, account, id).await;
    }
    let paired: Vec<(DeviceId, String, Option<String>)> = sqlx::query_as(
        "SELECT id, name, remark FROM devices WHERE account_id = $1 AND removed_at IS NULL ORDER BY id",
    )
    .bind(account)
    .fetch_all(&gateway.db)
    .await?;
    let key = stated.name.map(names::key);
    let matching: Vec<_> = paired
        .iter()
        .filter(|(_, name, remark)| key.as_ref().is_none_or(|key| is_called(key, name, remark.as_deref())))
        .collect();
    let choices = |devices: Vec<&(DeviceId, String, _)>| {
        let shown =
            devices.iter().take(MAX_CHOICES_SHOWN).map(|(id, name, _)| format!("{name:?} (device_id {id})"));
        let more = (devices.len() > MAX_CHOICES_SHOWN).then(|| "more in list_devices".to_owned());
        shown.chain(more).collect::<Vec<_>>().join(", ")
    };
    match matching[..] {
        [&(id, ..)] => super::get(gateway, account, id).await,
        [] if paired.is_empty() => Err(Code::NotFound.because(none_paired(gateway))),
        [] => refuse!(
            NotFound,
            "No computer has that device_name. Choose from: {}.",
            choices(paired.iter().collect())
        ),
        _ => refuse!(
            AmbiguousDevice,
            "Several computers fit. Ask the user, and pass the device_id of one: {}.",
            choices(matching)
        ),
    }
}

pub fn none_paired(gateway: &Gateway) -> String {
    format!("No computer is paired. The user must run `longarm device pair {}` on one.", gateway.public_url)
}

fn is_called(key: &str, name: &str, remark: Option<&str>) -> bool {
    [Some(name), remark].into_iter().flatten().any(|name| names::key(name) == key)
}
