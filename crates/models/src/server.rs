//! One model server, of whichever kind answers at its address.

use std::{fmt, sync::Arc, time::Duration};

use longarm_machine::time_limit::within;
use longarm_protocol::{Code, Error, Result, budget, refuse};
use parking_lot::Mutex;

use crate::{
    Address, Estimate, Model,
    api::{Endpoint, Fault, Outcome, llama_server, lm_studio, ollama},
    download::Downloads,
    habit::Habits,
    residence::Residences,
};

const GREETING: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    LmStudio,
    Ollama,
    LlamaServer,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::LmStudio => "LM Studio",
            Self::Ollama => "Ollama",
            Self::LlamaServer => "llama-server",
        })
    }
}

pub struct Server {
    pub address: Address,
    /// For a server that nobody added: what this port usually holds.
    pub(crate) usual: Option<Kind>,
    pub(crate) endpoint: Endpoint,
    pub(crate) residences: Arc<Residences>,
    pub(crate) downloads: Downloads,
    pub(crate) habits: Habits,
    seen: Mutex<Option<Kind>>,
    descriptions: ollama::Descriptions,
}

impl Server {
    pub(crate) fn new(address: Address, usual: Option<Kind>, residences: Arc<Residences>) -> Self {
        Self {
            endpoint: Endpoint::new(&address),
            address,
            usual,
            residences,
            downloads: Downloads::default(),
            habits: Habits::default(),
            seen: Mutex::default(),
            descriptions: ollama::Descriptions::default(),
        }
    }

    /// What last answered here, or else what usually does.
    pub fn kind(&self) -> Option<Kind> {
        self.seen.lock().or(self.usual)
    }

    /// Whether the owner added it, or it has answered.
    pub fn is_known(&self) -> bool {
        self.usual.is_none() || self.seen.lock().is_some()
    }

    /// Whether it is known, or what usually has this port answers now. A stranger there holds nothing up for long.
    pub(crate) async fn is_present(&self) -> bool {
        let Some(kind) = self.usual.filter(|_| !self.is_known()) else { return true };
        let greeting = async {
            match kind {
                Kind::LmStudio => lm_studio::models(&self.endpoint).await.map(drop),
                Kind::Ollama => ollama::greet(&self.endpoint).await,
                Kind::LlamaServer => llama_server::models(&self.endpoint).await.map(drop),
            }
        };
        let present = match within(GREETING, greeting).await {
            Ok(Ok(())) => true,
            // Worth telling the caller of, and a port that little else uses.
            Ok(Err(Fault::Refused { status: 401, .. })) => kind == Kind::LmStudio,
            _ => false,
        };
        if present {
            *self.seen.lock() = Some(kind);
        }
        present
    }

    /// Lists its models. The shape of that list, never a status, is what tells the kinds apart.
    pub async fn models(&self) -> Result<(Kind, Vec<Model>)> {
        let expected = self.kind();
        // Other programs use the usual ports too, and should get one request from us at most.
        let others = [Kind::LmStudio, Kind::Ollama, Kind::LlamaServer];
        let others = others.into_iter().filter(|&kind| self.usual.is_none() && Some(kind) != expected);
        let mut first_fault = None;
        for kind in expected.into_iter().chain(others) {
            let listing = match kind {
                Kind::LmStudio => lm_studio::models(&self.endpoint).await,
                Kind::Ollama => ollama::models(&self.endpoint, &self.descriptions).await,
                Kind::LlamaServer => llama_server::models(&self.endpoint).await,
            };
            match listing {
                Ok(models) => {
                    *self.seen.lock() = Some(kind);
                    return Ok((kind, models));
                }
                Err(
                    fault @ (Fault::Unreachable | Fault::Silent | Fault::Refused { status: 401 | 503, .. }),
                ) => {
                    return Err(self.explain(fault));
                }
                Err(fault) => first_fault = first_fault.or(Some(fault)),
            }
        }
        match first_fault.filter(|_| self.seen.lock().is_some()) {
            Some(fault) => Err(self.explain(fault)),
            None => refuse!(
                Unavailable,
                "What answers at {} is not LM Studio 0.4 or later, a recent Ollama or llama-server. Check the \
                 address, or update the server.",
                self.address.base()
            ),
        }
    }

    pub async fn model(&self, key: &str) -> Result<(Kind, Model)> {
        if self.kind() == Some(Kind::Ollama)
            && let Ok(Some(model)) = ollama::loaded_model(&self.endpoint, &self.descriptions, key).await
        {
            return Ok((Kind::Ollama, model));
        }
        let (kind, models) = self.models().await?;
        match models.into_iter().find(|model| model.key == key) {
            Some(model) => Ok((kind, model)),
            None => refuse!(
                NotFound,
                "{self} no longer has {key}. Put it back, or choose another from list_models."
            ),
        }
    }

    /// The memory that `model` would take, without loading it.
    pub async fn estimate(&self, model: &Model, context_length: Option<u32>) -> Result<Estimate> {
        if self.kind() == Some(Kind::LmStudio) {
            return self.estimate_with_lms(model, context_length).await;
        }
        let Some((weights, per_token)) = model.size_bytes.zip(model.bytes_per_token) else {
            refuse!(Unavailable, "{self} cannot estimate {}. list_models has its size, if known.", model.key);
        };
        // Ollama's default on all but the largest graphics cards.
        let tokens = context_length.unwrap_or(model.max_context_length.map_or(4096, |most| most.min(4096)));
        let cache = per_token * u64::from(tokens);
        let explanation = format!(
            "Ollama gives no estimate, so this is worked out from the model's shape: {weights} bytes of weights, \
             and {cache} of 16-bit cache for {tokens} tokens. Working buffers come on top."
        );
        Ok(Estimate { total_bytes: Some(weights + cache), explanation })
    }

    pub(crate) fn explained<T>(&self, outcome: Outcome<T>) -> Result<T> {
        outcome.map_err(|fault| self.explain(fault))
    }

    pub(crate) fn explain(&self, fault: Fault) -> Error {
        match fault {
            Fault::Unreachable => {
                let mend = match self.kind() {
                    Some(Kind::LmStudio) => "Start it with server_start, or with `lms server start` on that computer",
                    Some(Kind::Ollama) => "Start it with `ollama serve` on that computer",
                    _ => "Start it",
                };
                Code::Unavailable.because(format!("{self} is not running. {mend}, then try again."))
            }
            Fault::Silent => Code::Unavailable.because(format!("{self} has stopped answering. Restart it.")),
            Fault::Cut => Code::ModelFailed
                .because(format!("{self} broke off its reply. It may have crashed, or stopped a model that was repeating itself. \
                 Check it, then try again.")),
            Fault::Garbled => Code::ModelFailed
                .because(format!("{self} sent a reply that could not be read. Try again, or update it.")),
            Fault::Refused { status: 401, .. } => Code::Unavailable.because(format!(
                "{self} wants an API key. On that computer, run: longarm device model-server add {} --api-key-stdin",
                self.address.base()
            )),
            Fault::Refused { status, message, .. } => {
                let reason = budget::brief(message.trim_end_matches('.'), 1200);
                match status {
                    503 => Code::Unavailable.because(format!("{self} is not ready: {reason}. Try again shortly.")),
                    _ => Code::ModelFailed.because(format!("{self} refused: {reason}.")),
                }
            }
        }
    }
}

impl fmt::Display for Server {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            Some(kind) => write!(formatter, "{kind} at {}", self.address.base()),
            None => write!(formatter, "The model server at {}", self.address.base()),
        }
    }
}
