use super::Reasoning;

super::tools! {
    #[tool("server_status", "Show model servers")]
    /// Shows the computer's model servers: whether each runs, and what it has loaded.
    pub struct ServerStatus {}

    #[tool("server_start", "Start LM Studio's server")]
    /// Starts LM Studio's server, reachable from that computer only.
    pub struct ServerStart {
        /// Its url in server_status. Optional if there is one.
        pub server: Option<String>,
    }

    #[tool("server_stop", "Stop LM Studio's server")]
    /// Stops LM Studio's server. Refused while one of its models is answering.
    pub struct ServerStop {
        /// Its url in server_status. Optional if there is one.
        pub server: Option<String>,
    }

    #[tool("estimate_load", "Estimate a model's memory")]
    /// Estimates the memory that a model would take, without loading it.
    pub struct EstimateLoad {
        pub model: String,
        pub context_length: Option<u32>,
    }

    #[tool("load_model", "Load a model")]
    /// Loads a model ahead of use. One that is loaded already is left as it is.
    pub struct LoadModel {
        pub model: String,
        pub context_length: Option<u32>,
        /// Unload it first if it is loaded with a smaller context.
        #[serde(default)]
        pub reload: bool,
    }

    #[tool("unload_model", "Unload a model")]
    /// Frees a model's memory. Refused while it is answering. Its sessions stay, and load it again when used.
    pub struct UnloadModel {
        pub model: String,
    }

    #[tool("model_defaults", "Set a model's defaults")]
    /// Sets what a model's loads and new conversations use unless told otherwise. With only model, shows them.
    pub struct ModelDefaults {
        pub model: String,
        pub context_length: Option<u32>,
        pub temperature: Option<f64>,
        pub max_output_tokens: Option<u32>,
        pub reasoning: Option<Reasoning>,
        /// Forget its earlier defaults first.
        #[serde(default)]
        pub clear: bool,
    }

    #[tool("download_model", "Download a model")]
    /// Has LM Studio or Ollama download a model, which may be many gigabytes. Follow it with task_status.
    pub struct DownloadModel {
        /// For LM Studio a catalogue id or Hugging Face URL; for Ollama a name and tag.
        pub model: String,
        /// For a Hugging Face URL, such as Q4_K_M.
        pub quantization: Option<String>,
        /// Its url in server_status. Optional if there is one.
        pub server: Option<String>,
    }

    #[tool("download_status", "Show downloads")]
    /// Shows how far each download_model has got, since the computer's daemon started.
    pub struct DownloadStatus {
        /// Only this model's.
        pub model: Option<String>,
        /// Only this LM Studio job.
        pub job_id: Option<String>,
    }
}
