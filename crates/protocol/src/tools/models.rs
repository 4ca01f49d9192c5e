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
    pub system_prompt: Option<String>,
    /// The least context to load the model with, in tokens.
    pub context_length: Option<u32>,
    /// Load the model again if its context is too small. That takes more memory.
    #[serde(default)]
    pub reload: bool,
    pub temperature: Option<f64>,
    pub max_output_tokens: Option<u32>,
    pub reasoning: Option<Reasoning>,
    /// LM Studio plugins, from list_models.
    #[serde(default)]
    pub integrations: Vec<String>,
}

super::tools! {
    #[tool("list_models", "List local models")]
    /// Lists the computer's models in LM Studio, Ollama and llama-server: what each can do, and its context if loaded.
    pub struct ListModels {
        pub cursor: Option<String>,
    }

    #[tool("session_start", "Start a model session")]
    /// Loads a local model from list_models and starts a lasting conversation with it, for session_send. The model
    /// cannot open files or run commands: for coding work use agent_send.
    pub struct SessionStart {
        pub model: String,
        pub title: Option<String>,
        #[serde(flatten)]
        pub setup: ModelSetup,
    }

    #[tool("session_send", "Message a local model")]
    /// Sends a message to a local model's session and waits for the answer (output). context says how full it is.
    /// On context_overflow use session_compact or reload. For long jobs use task_start.
    pub struct SessionSend {
        pub session_id: PeerId,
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
        pub max_output_tokens: Option<u32>,
    }

    #[tool("session_get", "Show model sessions")]
    /// Shows a local model's session and its last turns; with full, uncut. Without session_id, lists such sessions.
    pub struct SessionGet {
        pub session_id: Option<PeerId>,
        /// How many turns. Default 5.
        pub last: Option<u32>,
        #[serde(default)]
        pub full: bool,
        pub cursor: Option<String>,
    }

    #[tool("session_compact", "Compact a model session")]
    /// Frees context: the local model summarises its session, which goes on from the summary.
    pub struct SessionCompact {
        pub session_id: PeerId,
        /// What to keep.
        pub instructions: Option<String>,
    }

    #[tool("session_delete", "Delete model sessions")]
    /// Deletes a local model's session, or with all every one on the computer, and stops their turns.
    pub struct SessionDelete {
        pub session_id: Option<PeerId>,
        #[serde(default)]
        pub all: bool,
    }

    #[tool("task_start", "Give a local model a long job")]
    /// Gives a local model, not a coding agent, a long job. Like session_send, but returns at once: follow it with
    /// task_status. Pass session_id, or else model and session_start's settings for a new session.
    pub struct TaskStart {
        pub prompt: String,
        pub session_id: Option<PeerId>,
        pub model: Option<String>,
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

    #[tool("chat", "Ask a local model once")]
    /// Asks a local model from list_models one question, and keeps no history.
    pub struct Chat {
        pub model: String,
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

    #[tool("embed", "Compare texts")]
    /// Embeds texts with a local embedding model, and returns their cosine similarity matrix.
    pub struct Embed {
        pub model: String,
        pub texts: Vec<String>,
        #[serde(default)]
        pub include_vectors: bool,
    }
}
