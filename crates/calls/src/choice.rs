//! Which device a call means. It is never guessed: work on the wrong computer cannot be taken back.

use std::sync::Arc;

use longarm_identity::names;
use longarm_ledger::devices::{Device, Names};
use longarm_protocol::{Code, DeviceId, Result, refuse};

use crate::call::Call;

const MAX_CHOICES_SHOWN: usize = 20;

impl Call<'_> {
    /// The device that a workspace or peer fixes. Refuses a stated one that differs.
    pub async fn fixed_device(&self, id: DeviceId) -> Result<Arc<Device>> {
        let device = self.get_device(id).await?;
        let differing = match (self.device.device_id, &self.device.device_name) {
            (Some(other), _) if other != id => {
                self.ledger.devices.get(self.account(), other).await.map(|_| "device_id")?
            }
            (_, Some(name)) if !is_called(&names::key(name), &device.name, device.remark.as_deref()) => {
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
    pub async fn choose_device(&self) -> Result<Arc<Device>> {
        if let Some(id) = self.device.device_id {
            return self.get_device(id).await;
        }
        let mut paired = self.ledger.devices.names(self.account()).await?;
        paired.retain(|device| !device.is_removed);
        let key = self.device.device_name.as_deref().map(names::key);
        let fits = |device: &&Names| {
            key.as_ref().is_none_or(|key| is_called(key, &device.name, device.remark.as_deref()))
        };
        match Vec::from_iter(paired.iter().filter(fits)).as_slice() {
            [only] => self.get_device(only.id).await,
            [] if paired.is_empty() => Err(Code::NotFound.because(self.none_paired())),
            [] => refuse!(
                NotFound,
                "No computer has that device_name. Choose from: {}.",
                choices(&Vec::from_iter(&paired))
            ),
            several => refuse!(
                AmbiguousDevice,
                "Several computers fit. Ask the user, and pass the device_id of one: {}.",
                choices(several)
            ),
        }
    }

    /// For a list that a call may narrow to one device.
    pub async fn stated_device(&self) -> Result<Option<DeviceId>> {
        let is_stated = self.device.device_id.is_some() || self.device.device_name.is_some();
        Ok(if is_stated { Some(self.choose_device().await?.id) } else { None })
    }

    pub fn none_paired(&self) -> String {
        format!(
            "No computer is paired. The user must run `longarm device pair {}` on one.",
            self.services.front.public_url
        )
    }

    /// The device that the call is for.
    pub async fn get_device(&self, id: DeviceId) -> Result<Arc<Device>> {
        let device = self.ledger.devices.get(self.account(), id).await?;
        self.reached.device_id.get_or_init(|| id);
        Ok(device)
    }
}

fn choices(devices: &[&Names]) -> String {
    let shown = devices
        .iter()
        .take(MAX_CHOICES_SHOWN)
        .map(|device| format!("{:?} (device_id {})", device.name, device.id));
    let more = (devices.len() > MAX_CHOICES_SHOWN).then(|| "more in list_devices".to_owned());
    shown.chain(more).collect::<Vec<_>>().join(", ")
}

fn is_called(key: &str, name: &str, remark: Option<&str>) -> bool {
    [Some(name), remark].into_iter().flatten().any(|name| names::key(name) == key)
}
