//! Whether a model's text starts as reasoning that has no opening tag, because its template has written that.
//!
//! Such text looks like an answer until `</think>` comes, and what has been streamed cannot be taken back.

use std::time::Duration;

use parking_lot::Mutex;

use crate::{
    Kind, Reasoning, Server, Settings,
    api::{llama_server, ollama},
    residence::Lease,
    think_tags::{CLOSE, OPEN},
};

/// Words in the names of models that reason. LM Studio shows no template, and does not mark them all.
const NAMES: [&str; 6] = ["r1", "qwq", "think", "thinking", "reasoning", "reasoner"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Habit {
    /// Its template opens the tag, or its last answer only closed it.
    StartsThinking,
    /// It can reason, and has not shown how.
    MayThink,
    Unknown,
    /// Its last answer had no lone closing tag.
    StartsAnswering,
}

impl Habit {
    /// How long its first words are kept back. `None` is until the closing tag, or the end.
    pub fn hold(self) -> Option<Duration> {
        match self {
            Self::StartsThinking | Self::MayThink => None,
            Self::Unknown => Some(Duration::from_secs(2)),
            Self::StartsAnswering => Some(Duration::from_millis(500)),
        }
    }

    /// Some models think only now and then, so one answer without it proves little.
    pub fn after_plain_answer(self) -> Self {
        if self == Self::StartsThinking { Self::MayThink } else { Self::StartsAnswering }
    }
}

/// By model, and by the setting that its template depends on.
#[derive(Default)]
pub struct Habits(Mutex<Vec<(String, Option<Reasoning>, Habit)>>);

impl Habits {
    pub fn learn(&self, key: &str, settings: &Settings, habit: Habit) {
        let mut known = self.0.lock();
        known.retain(|(model, reasoning, _)| (&**model, *reasoning) != (key, settings.reasoning));
        known.push((key.to_owned(), settings.reasoning, habit));
    }

    fn recall(&self, key: &str, settings: &Settings) -> Option<Habit> {
        let known = self.0.lock();
        let found =
            known.iter().find(|(model, reasoning, _)| model == key && *reasoning == settings.reasoning);
        found.map(|&(.., habit)| habit)
    }
}

impl Server {
    pub(crate) async fn habit(&self, lease: &Lease, settings: &Settings) -> Habit {
        let model = &lease.model;
        if let Some(habit) = self.habits.recall(&model.key, settings) {
            return habit;
        }
        let template = match lease.kind {
            Kind::LlamaServer => llama_server::template(&self.endpoint, &model.key).await.unwrap_or_default(),
            Kind::Ollama => ollama::template(&self.endpoint, &model.key).await.unwrap_or_default(),
            Kind::LmStudio => String::new(),
        };
        // A template ends with what starts the answer.
        let leaves_tag_open = template.rfind(OPEN) > template.rfind(CLOSE);
        let is_named_so = (model.key.to_lowercase().split(|c: char| !c.is_alphanumeric()))
            .any(|word| NAMES.contains(&word));
        let can_reason = model.reasoning.as_ref().is_some_and(|levels| !levels.is_empty());
        if leaves_tag_open && settings.reasoning != Some(Reasoning::Off) {
            Habit::StartsThinking
        } else if leaves_tag_open || can_reason || is_named_so {
            Habit::MayThink
        } else {
            Habit::Unknown
        }
    }
}
