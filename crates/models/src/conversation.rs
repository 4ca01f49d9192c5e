//! What goes to a model, and what comes back.

use std::fmt;

pub use longarm_protocol::tools::{Cut, ModelSettings as Settings, Reasoning};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    System,
    User,
    Assistant,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
}

impl Message {
    pub fn new(role: Role, text: impl Into<String>) -> Self {
        Self { role, text: text.into(), images: Vec::new() }
    }

    /// The messages as one text, each under its role.
    pub fn transcript<'a>(messages: impl IntoIterator<Item = &'a Self>) -> String {
        messages
            .into_iter()
            .flat_map(|message| ["[", message.role.name(), "]\n", &message.text, "\n\n"])
            .collect()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub mime_type: String,
    pub base64: String,
}

impl Image {
    pub(crate) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.mime_type, self.base64)
    }
}

/// The server's own count for the first `messages` of a conversation.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counted {
    pub messages: usize,
    pub tokens: u32,
}

#[derive(Clone, Copy)]
pub struct Prompt<'a> {
    pub messages: &'a [Message],
    pub counted: Counted,
    pub settings: &'a Settings,
    pub reload: Reload,
}

/// When the model may be unloaded and loaded again with a larger context.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reload {
    Never,
    /// Only when the prompt does not fit.
    IfNeeded,
    /// Also when it has less than the settings' `context_length`.
    Asked,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// For other turns to finish with the model, so that it can be reloaded.
    Waiting,
    Loading,
    ReadingPrompt,
    Thinking,
    Answering,
}

impl fmt::Display for Phase {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Event<'a> {
    Phase(Phase),
    /// How much of the prompt has been read, from 0 to 1.
    Progress(f64),
    Reasoning(&'a str),
    Answer(&'a str),
    /// The model used a tool of one of its integrations.
    ToolCall(&'a str),
}

pub(crate) type Listener<'a> = &'a mut (dyn FnMut(Event<'_>) + Send);

#[derive(Debug)]
pub struct Answer {
    pub text: String,
    /// The server's count of the prompt and everything generated.
    pub used: u32,
    /// The context that the model is loaded with.
    pub size: u32,
    /// The prompt and this answer without its reasoning, which is not sent again.
    pub counted: Counted,
    pub cut: Option<Cut>,
    pub reloaded: bool,
}
