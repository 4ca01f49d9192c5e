use super::Reasoning;
use super::rules::{label, positive};
use crate::Fields;

super::tools! {
    /// Shows the computer's model servers: whether each runs, and what it has loaded.
    #[tool(
        name = "server_status", title = "Show model servers", kind = Query, effect = Reads, output = Fields,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Title, card = false, prose = false,
    )]
    pub struct ServerStatus {}

    /// Starts LM Studio's server, reachable from that computer only.
    #[tool(
        name = "server_start", title = "Start LM Studio's server", kind = Task, effect = Adds, output = Fields,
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
        name = "server_stop", title = "Stop LM Studio's server", kind = Task, effect = Ends, output = Fields,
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
        name = "estimate_load", title = "Estimate a model's memory", kind = Query, effect = Reads, output = Fields,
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
        name = "load_model", title = "Load a model", kind = Task, effect = Adds, output = Fields,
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
        name = "unload_model", title = "Unload a model", kind = Task, effect = Ends, output = Fields,
        scope = Some(ModelAdmin), also = [], access = None,
        summary = Object(model), card = false, prose = false,
    )]
    pub struct UnloadModel {
        #[schemars(transform = label, length(max = 400))]
        pub model: String,
    }

    /// Sets what a model's loads and new conversations use unless told otherwise. With only model, shows them.
    #[tool(
        name = "model_defaults", title = "Set a model's defaults", kind = Task, effect = Ends, output = Fields,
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
        name = "download_model", title = "Download a model", kind = Task, effect = Acts, output = Fields,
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
        name = "download_status", title = "Show downloads", kind = Query, effect = Reads, output = Fields,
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
