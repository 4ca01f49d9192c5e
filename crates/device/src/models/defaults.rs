//! What a model's loads and new conversations use unless told otherwise.

use longarm_models::{Listed, Settings};
use longarm_protocol::Result;

use super::Models;
use crate::journal::Change;

const DEFAULTS: &str = "model defaults";

/// Where a model's defaults are kept.
pub struct Defaults(String);

impl Defaults {
    pub fn of(listed: &Listed) -> Self {
        Self(format!("{} {}", listed.server.address.base(), listed.model.key))
    }

    pub async fn get(&self, models: &Models) -> Result<Settings> {
        Ok(models.device.journal.get(DEFAULTS, &self.0).await?.unwrap_or_default())
    }

    pub async fn set(&self, models: &Models, settings: &Settings) {
        models.device.journal.write(vec![Change::put(DEFAULTS, &self.0, settings)]).await;
    }
}
