use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Bulky, Cut, Highlights, ModelAnswer, ModelContext, ModelSessions, Paging, TaskOutput,
    rules::{label, positive, prose, verbatim, words},
};
use crate::PeerId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reasoning {
    Off,
    On,
    Low,
    Medium,
    High,
}

// How a conversation with a model begins. Three tools list these, so each word is paid for three times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelSetup {
    #[schemars(transform = prose)]
    pub system_prompt: Option<String>,
    /// The least context to load it with, in tokens.
    #[schemars(transform = positive)]
    pub context_length: Option<u32>,
    /// Reload the model if its context is too small, using more memory.
    #[serde(default)]
    pub reload: bool,
    pub temperature: Option<f64>,
    #[schemars(transform = positive)]
    pub max_output_tokens: Option<u32>,
    pub reasoning: Option<Reasoning>,
    /// LM Studio plugins, from list_models.
    #[serde(default)]
    pub integrations: Vec<String>,
}

super::tools! {
    /// Lists the computer's models in LM Studio, Ollama and llama-server: what each can do, and its context if loaded.
    #[tool(
        name = "list_models", title = "List local models", kind = Query, effect = Reads, output = ModelList,
        scope = Some(Models), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ListModels {
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Loads a local model from list_models and starts a lasting conversation with it, for session_send. The model
    /// cannot open files or run commands: for coding work use agent_send.
    #[tool(
        name = "session_start", title = "Start a model session", kind = RoutedTask, effect = Adds, output = ModelAnswer,
        scope = Some(Models), also = [], access = None,
        summary = Object(model), card = false, prose = false,
    )]
    pub struct SessionStart {
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
        #[schemars(transform = label, length(max = 200))]
        pub title: Option<String>,
        #[serde(flatten)]
        pub setup: ModelSetup,
    }

    /// Sends a message to a local model's session and waits for the answer (output). context says how full it is.
    /// On context_overflow use session_compact or reload. For long jobs use task_start.
    #[tool(
        name = "session_send", title = "Message a local model", kind = RoutedTask, effect = Adds, output = ModelAnswer,
        scope = Some(Models), also = [Read if files, Read if images], access = None,
        summary = Request(message), card = false, prose = true,
    )]
    pub struct SessionSend {
        pub session_id: PeerId,
        #[schemars(transform = words)]
        pub message: String,
        /// Text files to attach, by absolute path in an allowed folder.
        #[serde(default)]
        pub files: Vec<String>,
        /// Images to attach, by path as for files.
        #[serde(default)]
        pub images: Vec<String>,
        /// Reload the model if its context is too small, using more memory.
        #[serde(default)]
        pub reload: bool,
        #[serde(default)]
        pub include_reasoning: bool,
        #[schemars(transform = positive)]
        pub max_output_tokens: Option<u32>,
    }

    /// Shows a local model's session and its last turns; with full, uncut. Without session_id, lists such sessions.
    #[tool(
        name = "session_get", title = "Show model sessions", kind = LocalAsking<ModelSession>, effect = Reads, output = ModelSessions,
        scope = Some(Models), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct SessionGet {
        pub session_id: Option<PeerId>,
        /// How many turns. Default 5.
        #[schemars(transform = positive)]
        pub last: Option<u32>,
        #[serde(default)]
        pub full: bool,
        #[schemars(transform = label)]
        pub cursor: Option<String>,
    }

    /// Frees context: the local model summarises its session, which goes on from the summary.
    #[tool(
        name = "session_compact", title = "Compact a model session", kind = RoutedTask, effect = Adds, output = Compaction,
        scope = Some(Models), also = [], access = None,
        summary = Title, card = false, prose = true,
    )]
    pub struct SessionCompact {
        pub session_id: PeerId,
        /// What to keep.
        #[schemars(transform = prose)]
        pub instructions: Option<String>,
    }

    /// Deletes a local model's session, or with all every one on the computer, and stops their turns.
    #[tool(
        name = "session_delete", title = "Delete model sessions", kind = RoutedTask, effect = Ends, output = DeletedSessions,
        scope = Some(Models), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct SessionDelete {
        pub session_id: Option<PeerId>,
        #[serde(default)]
        pub all: bool,
    }

    /// Gives a local model, not a coding agent, a long job. Like session_send, but returns at once: follow it with
    /// task_status. Pass session_id, or else model and session_start's settings for a new session.
    #[tool(
        name = "task_start", title = "Give a local model a long job", kind = RoutedTask, effect = Adds, output = ModelAnswer,
        scope = Some(Models), also = [Read if files, Read if images], access = None,
        summary = Request(prompt), card = true, prose = true,
    )]
    pub struct TaskStart {
        #[schemars(transform = words)]
        pub prompt: String,
        pub session_id: Option<PeerId>,
        #[schemars(transform = label, length(max = 400))]
        pub model: Option<String>,
        #[schemars(transform = label, length(max = 200))]
        pub title: Option<String>,
        #[serde(flatten)]
        pub setup: ModelSetup,
        /// Text files to attach, by absolute path in an allowed folder.
        #[serde(default)]
        pub files: Vec<String>,
        /// Images to attach, by path as for files.
        #[serde(default)]
        pub images: Vec<String>,
    }

    /// Asks a local model from list_models one question, and keeps no history.
    #[tool(
        name = "chat", title = "Ask a local model once", kind = Task, effect = Adds, output = ModelAnswer,
        scope = Some(Models), also = [Read if files, Read if images], access = None,
        summary = Request(prompt), card = false, prose = true,
    )]
    pub struct Chat {
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
        #[schemars(transform = words)]
        pub prompt: String,
        #[serde(flatten)]
        pub setup: ModelSetup,
        /// Text files to attach, by absolute path in an allowed folder.
        #[serde(default)]
        pub files: Vec<String>,
        /// Images to attach, by path as for files.
        #[serde(default)]
        pub images: Vec<String>,
        #[serde(default)]
        pub include_reasoning: bool,
    }

    /// Embeds texts with a local embedding model, and returns their cosine similarity matrix.
    #[tool(
        name = "embed", title = "Compare texts", kind = Task, effect = Adds, output = Embeddings,
        scope = Some(Models), also = [], access = None,
        summary = Object(model), card = false, prose = false,
    )]
    pub struct Embed {
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
        #[schemars(transform = verbatim)]
        pub texts: Vec<String>,
        #[serde(default)]
        pub include_vectors: bool,
    }
}

/// Whatever is unset is left to the server. Devices store this with each session.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModelSettings {
    pub context_length: Option<u32>,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u32>,
    pub reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub integrations: Vec<String>,
}

impl ModelSettings {
    /// These settings, with `defaults` where they are unset.
    pub fn or(self, defaults: &Self) -> Self {
        Self {
            context_length: self.context_length.or(defaults.context_length),
            temperature: self.temperature.or(defaults.temperature),
            max_output_tokens: self.max_output_tokens.or(defaults.max_output_tokens),
            reasoning: self.reasoning.or(defaults.reasoning),
            integrations: self.integrations,
        }
    }
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct ModelList {
    pub models: Vec<ListedModel>,
    /// Of the servers that could not be asked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub problems: Vec<String>,
    #[serde(flatten)]
    pub paging: Paging,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct ListedModel {
    pub model: String,
    pub server: String,
    #[serde(rename = "type")]
    pub purpose: Option<Purpose>,
    pub loaded: bool,
    pub context_length: Option<u32>,
    pub max_context_length: Option<u32>,
    pub vision: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reasoning: Vec<Reasoning>,
    pub size_bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub integrations: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Chat,
    Embedding,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct ModelSession {
    pub session_id: PeerId,
    pub title: Option<String>,
    pub model: String,
    pub system_prompt: Option<String>,
    pub settings: ModelSettings,
    pub context: Option<ModelContext>,
    pub turn_count: u32,
    pub compactions: u32,
    #[serde(flatten)]
    pub history: ModelHistory,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ModelHistory {
    Whole {
        transcript: String,
        #[serde(flatten)]
        paging: Paging,
    },
    InBrief {
        turns: Vec<ModelTurn>,
        next: Option<String>,
    },
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct ModelTurn {
    pub turn: u32,
    pub message: String,
    pub attached: Option<String>,
    pub answer: String,
    pub cut_off: Option<Cut>,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Compaction {
    #[serde(flatten)]
    pub summary: ModelAnswer,
    /// In tokens.
    pub used_before: Option<u64>,
}

impl TaskOutput for Compaction {
    fn highlights(&self) -> Highlights {
        self.summary.highlights()
    }
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DeletedSessions {
    pub deleted: Option<usize>,
}

impl TaskOutput for DeletedSessions {}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Embeddings {
    pub model: Option<String>,
    pub dimensions: Option<usize>,
    pub similarity: Option<Bulky<Vec<Vec<f64>>>>,
    pub vectors: Option<Bulky<Vec<Vec<f64>>>>,
}

impl TaskOutput for Embeddings {}
