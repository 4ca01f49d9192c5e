//! A model as its server describes it.

pub use longarm_protocol::tools::Purpose;
use longarm_protocol::{Result, refuse};

use crate::{Reasoning, Settings};

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub key: String,
    /// llama-server does not say.
    pub purpose: Option<Purpose>,
    pub vision: bool,
    /// The values that it takes, where the server says.
    pub reasoning: Option<Vec<Reasoning>>,
    pub size_bytes: Option<u64>,
    pub max_context_length: Option<u32>,
    /// LM Studio can hold several copies of one model.
    pub instances: Vec<Instance>,
    /// What each token of context adds to its memory, where the server gives the model's shape.
    pub(crate) bytes_per_token: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub id: String,
    pub context_length: u32,
}

#[derive(Debug)]
pub struct Estimate {
    pub total_bytes: Option<u64>,
    pub explanation: String,
}

impl Model {
    /// The loaded copy with the largest context.
    pub fn loaded(&self) -> Option<&Instance> {
        self.instances.iter().max_by_key(|instance| instance.context_length)
    }

    pub fn check_purpose(&self, wanted: Purpose) -> Result<()> {
        let key = &self.key;
        match (self.purpose, wanted) {
            (Some(Purpose::Embedding), Purpose::Chat) => {
                refuse!(InvalidArgument, "{key} only makes embeddings. Choose a chat model from list_models.")
            }
            (Some(Purpose::Chat), Purpose::Embedding) => {
                refuse!(InvalidArgument, "{key} is a chat model. Choose an embedding model from list_models.")
            }
            _ => Ok(()),
        }
    }

    pub fn check_images(&self, has_images: bool) -> Result<()> {
        if has_images && !self.vision {
            refuse!(
                InvalidArgument,
                "{} cannot see images. Choose a model with vision from list_models.",
                self.key
            );
        }
        Ok(())
    }

    pub fn check_settings(&self, settings: &Settings) -> Result<()> {
        let key = &self.key;
        let loaded = self.loaded().map_or(0, |instance| instance.context_length);
        match (settings.context_length, self.max_context_length.map(|most| most.max(loaded))) {
            (Some(..64), _) => refuse!(InvalidArgument, "context_length must be at least 64."),
            (Some(asked), Some(most)) if asked > most => {
                refuse!(InvalidArgument, "{key} takes a context_length of at most {most}, not {asked}.")
            }
            _ => {}
        }
        if settings.max_output_tokens == Some(0) {
            refuse!(InvalidArgument, "max_output_tokens must be at least 1. Leave it out for no cap.");
        }
        if settings.temperature.is_some_and(|temperature| !(0.0..=2.0).contains(&temperature)) {
            refuse!(InvalidArgument, "temperature must be between 0 and 2.");
        }
        match (settings.reasoning, self.reasoning.as_deref()) {
            (None, _) | (_, None) | (Some(Reasoning::Off), Some([])) => Ok(()),
            (Some(_), Some([])) => refuse!(InvalidArgument, "{key} does not reason. Leave reasoning out."),
            (Some(asked), Some(allowed)) if allowed.contains(&asked) => Ok(()),
            (Some(_), Some(allowed)) => {
                refuse!(
                    InvalidArgument,
                    "{key} takes only these for reasoning: {}.",
                    serde_json::json!(allowed)
                )
            }
        }
    }
}
