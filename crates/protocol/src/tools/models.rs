use super::ModelSessions;
use super::rules::{label, positive, prose, verbatim, words};
use crate::Fields;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
    /// The least context to load the model with, in tokens.
    #[schemars(transform = positive)]
    pub context_length: Option<u32>,
    /// Load the model again if its context is too small. That takes more memory.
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
        name = "list_models", title = "List local models", kind = Query, effect = Reads, output = Fields,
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
        name = "session_start", title = "Start a model session", kind = RoutedTask, effect = Adds, output = Fields,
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
        name = "session_send", title = "Message a local model", kind = RoutedTask, effect = Adds, output = Fields,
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
        /// Load the model again if its context is too small. That takes more memory.
        #[serde(default)]
        pub reload: bool,
        #[serde(default)]
        pub include_reasoning: bool,
        #[schemars(transform = positive)]
        pub max_output_tokens: Option<u32>,
    }

    /// Shows a local model's session and its last turns; with full, uncut. Without session_id, lists such sessions.
    #[tool(
        name = "session_get", title = "Show model sessions", kind = LocalAsking<Fields>, effect = Reads, output = ModelSessions,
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
        name = "session_compact", title = "Compact a model session", kind = RoutedTask, effect = Adds, output = Fields,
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
        name = "session_delete", title = "Delete model sessions", kind = RoutedTask, effect = Ends, output = Fields,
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
        name = "task_start", title = "Give a local model a long job", kind = RoutedTask, effect = Adds, output = Fields,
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
        name = "chat", title = "Ask a local model once", kind = Task, effect = Adds, output = Fields,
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
        name = "embed", title = "Compare texts", kind = Task, effect = Adds, output = Fields,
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
