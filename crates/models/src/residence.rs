//! Loading and unloading: one load however many ask, and no unload under a turn.

use std::{collections::HashMap, sync::Arc, time::Duration};

use longarm_protocol::{Code, Result, refuse};
use parking_lot::Mutex;
use tokio::sync::{self, OwnedRwLockReadGuard, OwnedRwLockWriteGuard, RwLock};

use crate::{
    Event, Instance, Kind, Model, Phase, Server,
    api::{llama_server, lm_studio, ollama},
    conversation::Listener,
};

pub const FIXED_CONTEXT: &str = "llama-server cannot reload: start it again with a larger --ctx-size";

#[derive(Default)]
pub struct Residences(Mutex<HashMap<String, Residence>>);

#[derive(Clone, Default)]
struct Residence {
    /// Held from looking at the model until it is as wanted.
    deciding: Arc<sync::Mutex<()>>,
    /// Turns share it; an unload needs it alone.
    using: Arc<RwLock<()>>,
}

impl Residences {
    fn of(&self, key: &str) -> Residence {
        self.0.lock().entry(key.to_owned()).or_default().clone()
    }

    /// Keeps turns off every model for as long as the result is held, or names one that is in use.
    pub fn vacate(&self) -> Result<Vec<OwnedRwLockWriteGuard<()>>> {
        self.0.lock().iter().map(|(key, residence)| residence.vacate(key)).collect()
    }
}

impl Residence {
    fn vacate(&self, key: &str) -> Result<OwnedRwLockWriteGuard<()>> {
        self.using.clone().try_write_owned().map_err(|_| {
            Code::Conflict
                .because(format!("{key} is in use. Wait for its tasks or cancel them, then try again."))
        })
    }
}

/// A loaded model, which stays loaded while this is held.
pub struct Lease {
    pub kind: Kind,
    pub model: Model,
    pub instance: Instance,
    pub reloaded: bool,
    _using: OwnedRwLockReadGuard<()>,
}

impl Server {
    /// Loads the model if it is not loaded, or if `reload` allows it and its context is under `context_length`.
    /// `check` may refuse the model before anything is loaded.
    pub(crate) async fn lease(
        self: &Arc<Self>,
        key: &str,
        context_length: Option<u32>,
        reload: bool,
        check: impl FnOnce(&Model) -> Result<()>,
        on: Listener<'_>,
    ) -> Result<Lease> {
        let residence = self.residences.of(key);
        let deciding = match residence.deciding.clone().try_lock_owned() {
            Ok(deciding) => deciding,
            Err(_) => {
                on(Event::Phase(Phase::Waiting));
                residence.deciding.lock_owned().await
            }
        };
        let (kind, model) = self.model(key).await?;
        check(&model)?;
        if let Some(instance) = model.loaded().cloned()
            && !(reload && kind != Kind::LlamaServer && Some(instance.context_length) < context_length)
        {
            return Ok(Lease {
                kind,
                model,
                instance,
                reloaded: false,
                _using: residence.using.read_owned().await,
            });
        }

        on(Event::Phase(Phase::Waiting));
        let alone = residence.using.write_owned().await;
        on(Event::Phase(Phase::Loading));
        let server = self.clone();
        // The server goes on loading if our caller is cancelled. The locks must too, or the next would load a second copy.
        let loading = tokio::spawn(async move {
            let _deciding = deciding;
            let reloaded = !model.instances.is_empty();
            let (model, instance) = server.replace(kind, model, context_length).await?;
            Ok(Lease { kind, model, instance, reloaded, _using: alone.downgrade() })
        });
        loading.await.map_err(|_| Code::Unavailable.because("The daemon is stopping. Try again."))?
    }

    async fn replace(
        &self,
        kind: Kind,
        model: Model,
        context_length: Option<u32>,
    ) -> Result<(Model, Instance)> {
        self.evict(kind, &model).await?;
        self.explained(match kind {
            Kind::LmStudio => lm_studio::load(&self.endpoint, &model, context_length).await,
            Kind::Ollama => ollama::load(&self.endpoint, &model, context_length).await,
            Kind::LlamaServer => llama_server::load(&self.endpoint, &model).await,
        })?;
        // The server may have given it another context than was asked for.
        let (_, model) = self.model(&model.key).await?;
        match model.loaded().cloned() {
            Some(instance) => Ok((model, instance)),
            None => refuse!(ModelFailed, "{self} did not keep {} loaded. Its log says why.", model.key),
        }
    }

    /// Loads the model with at least `context_length`. Also gives whether that took a reload.
    pub async fn load(
        self: &Arc<Self>,
        key: &str,
        context_length: Option<u32>,
        reload: bool,
        on: Listener<'_>,
    ) -> Result<(Instance, bool)> {
        let Lease { kind, instance, reloaded, .. } =
            self.lease(key, context_length, reload, |_| Ok(()), on).await?;
        let size = instance.context_length;
        let Some(asked) = context_length.filter(|&asked| size < asked) else {
            return Ok((instance, reloaded));
        };
        let mend = match kind {
            Kind::LlamaServer => FIXED_CONTEXT,
            _ if reload => "The server would give it no more",
            _ => "Call again with reload: true to unload it and load it again",
        };
        refuse!(
            ContextOverflow,
            "{key} is loaded with a context of {size} tokens, and {asked} are needed. {mend}, or leave out context_length."
        )
    }

    /// Gives whether it was loaded.
    pub async fn unload(&self, key: &str) -> Result<bool> {
        let residence = self.residences.of(key);
        let _deciding = residence.deciding.lock().await;
        let _alone = residence.vacate(key)?;
        let (kind, model) = self.model(key).await?;
        self.evict(kind, &model).await?;
        Ok(!model.instances.is_empty())
    }

    async fn evict(&self, kind: Kind, model: &Model) -> Result<()> {
        if model.instances.is_empty() {
            return Ok(());
        }
        for instance in &model.instances {
            self.explained(match kind {
                Kind::LmStudio => lm_studio::unload(&self.endpoint, instance).await,
                Kind::Ollama => ollama::unload(&self.endpoint, instance).await,
                Kind::LlamaServer => llama_server::unload(&self.endpoint, instance).await,
            })?;
        }
        // Ollama and llama-server answer before the memory is free.
        for _ in 0..600 {
            if self.model(&model.key).await?.1.instances.is_empty() {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        refuse!(Conflict, "{self} still holds {}: another program is using it. Try again later.", model.key)
    }
}
