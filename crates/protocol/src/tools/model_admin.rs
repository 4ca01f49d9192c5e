use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    ModelSettings, Reasoning, TaskOutput,
    rules::{label, positive},
};

super::tools! {
    /// Shows the computer's model servers: whether each runs, and what it has loaded.
    #[tool(
        name = "server_status", title = "Show model servers", kind = Query, effect = Reads, output = ModelServerList,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ServerStatus {}

    /// Starts LM Studio's server, reachable from that computer only.
    #[tool(
        name = "server_start", title = "Start LM Studio's server", kind = Task, effect = Adds, output = ServerChange,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ServerStart {
        /// Its url in server_status. Optional if there is one.
        #[schemars(transform = label)]
        pub server: Option<String>,
    }

    /// Stops LM Studio's server. Refused while one of its models is answering.
    #[tool(
        name = "server_stop", title = "Stop LM Studio's server", kind = Task, effect = Ends, output = ServerChange,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ServerStop {
        /// Its url in server_status. Optional if there is one.
        #[schemars(transform = label)]
        pub server: Option<String>,
    }

    /// Estimates the memory that a model would take, without loading it.
    #[tool(
        name = "estimate_load", title = "Estimate a model's memory", kind = Query, effect = Reads, output = LoadEstimate,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct EstimateLoad {
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
        #[schemars(transform = positive)]
        pub context_length: Option<u32>,
    }

    /// Loads a model ahead of use. One that is loaded already is left as it is.
    #[tool(
        name = "load_model", title = "Load a model", kind = Task, effect = Adds, output = LoadChange,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Object(model), card = false, prose = false,
    )]
    pub struct LoadModel {
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
        #[schemars(transform = positive)]
        pub context_length: Option<u32>,
        /// Unload it first if it is loaded with a smaller context.
        #[serde(default)]
        pub reload: bool,
    }

    /// Frees a model's memory. Refused while it is answering. Its sessions stay, and load it again when used.
    #[tool(
        name = "unload_model", title = "Unload a model", kind = Task, effect = Ends, output = LoadChange,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Object(model), card = false, prose = false,
    )]
    pub struct UnloadModel {
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
    }

    /// Sets what a model's loads and new conversations use unless told otherwise. With only model, shows them.
    #[tool(
        name = "model_defaults", title = "Set a model's defaults", kind = Task, effect = Ends, output = SavedDefaults,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Object(model), card = false, prose = false,
    )]
    pub struct ModelDefaults {
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
        #[schemars(transform = positive)]
        pub context_length: Option<u32>,
        pub temperature: Option<f64>,
        #[schemars(transform = positive)]
        pub max_output_tokens: Option<u32>,
        pub reasoning: Option<Reasoning>,
        /// Forget its earlier defaults first.
        #[serde(default)]
        pub clear: bool,
    }

    /// Has LM Studio or Ollama download a model, which may be many gigabytes. Follow it with task_status.
    #[tool(
        name = "download_model", title = "Download a model", kind = Task, effect = Acts, output = DownloadRun,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Object(model), card = false, prose = false,
    )]
    pub struct DownloadModel {
        /// For LM Studio a catalogue id or Hugging Face URL; for Ollama a name and tag.
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
        /// For a Hugging Face URL, such as Q4_K_M.
        pub quantization: Option<String>,
        /// Its url in server_status. Optional if there is one.
        #[schemars(transform = label)]
        pub server: Option<String>,
    }

    /// Shows how far each download_model has got, since the computer's daemon started.
    #[tool(
        name = "download_status", title = "Show downloads", kind = Query, effect = Reads, output = DownloadList,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct DownloadStatus {
        /// Only this model's.
        #[schemars(transform = label, length(max = 400))]
        pub model: Option<String>,
        /// Only this LM Studio job.
        #[schemars(transform = label)]
        pub job_id: Option<String>,
    }
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct ModelServerList {
    pub servers: Vec<ListedModelServer>,
    pub next: Option<String>,
}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct ListedModelServer {
    pub url: String,
    pub kind: Option<String>,
    pub running: bool,
    pub loaded: Vec<LoadedModel>,
    pub problem: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct LoadedModel {
    pub model: String,
    pub context_length: u32,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerChange {
    pub server: Option<String>,
    pub running: Option<bool>,
    pub changed: Option<bool>,
}

impl TaskOutput for ServerChange {}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct LoadEstimate {
    pub model: String,
    pub context_length: Option<u32>,
    pub total_bytes: Option<u64>,
    pub explanation: String,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LoadChange {
    pub model: Option<String>,
    pub loaded: Option<bool>,
    pub context_length: Option<u32>,
    pub reloaded: Option<bool>,
    /// Whether an unload found it loaded.
    pub changed: Option<bool>,
}

impl TaskOutput for LoadChange {}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedDefaults {
    pub model: Option<String>,
    pub defaults: Option<ModelSettings>,
}

impl TaskOutput for SavedDefaults {}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DownloadRun {
    pub server: Option<String>,
    pub download: Option<Download>,
    pub warning: Option<String>,
}

impl TaskOutput for DownloadRun {}

#[skip_serializing_none]
#[derive(Debug, Serialize, Deserialize)]
pub struct DownloadList {
    pub downloads: Vec<ListedDownload>,
    pub next: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ListedDownload {
    pub model: String,
    pub server: String,
    #[serde(flatten)]
    pub download: Download,
}

#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Download {
    pub state: DownloadState,
    /// LM Studio's own id.
    pub job_id: Option<String>,
    pub downloaded_bytes: Option<u64>,
    pub total_bytes: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DownloadState {
    Downloading,
    Paused,
    Completed,
    AlreadyDownloaded,
    Failed,
    /// Ollama downloads only while it is being watched. Asking again carries on from there.
    Stopped,
}

impl Download {
    pub fn is_open(&self) -> bool {
        matches!(self.state, DownloadState::Downloading | DownloadState::Paused)
    }
}
