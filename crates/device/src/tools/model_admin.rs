//! The `model-admin` tools.

use longarm_models::{Kind, Listed, Settings};
use longarm_protocol::{Result, budget, tools::*};

use super::{AnswerQuery, Query, RunTask, Task};
use crate::models::{Defaults, Models, show_phase};

const STILL_DOWNLOADING: &str = "LM Studio goes on downloading. Only its Downloads panel can stop it.";

impl AnswerQuery for ServerStatus {
    async fn answer(self, query: &mut Query<'_>) -> Result<ModelServerList> {
        let survey = query.services.models.fleet()?.survey().await;
        let servers = survey.iter().map(|(server, listing)| {
            let loaded = listing.iter().flatten().flat_map(|model| {
                let lengths = model.instances.iter().map(|instance| instance.context_length);
                lengths.map(|context_length| LoadedModel { model: model.key.clone(), context_length })
            });
            ListedModelServer {
                url: server.address.base().into(),
                kind: server.kind().map(|kind| kind.to_string()),
                running: listing.is_ok(),
                loaded: loaded.collect(),
                problem: listing.as_ref().err().map(|error| error.message.clone()),
            }
        });
        let next =
            survey.is_empty().then(|| "No model server was found; server_start starts LM Studio's.".into());
        Ok(ModelServerList { servers: servers.collect(), next })
    }
}

impl RunTask for ServerStart {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let server = models.fleet()?.choose(self.server.as_deref(), &[Kind::LmStudio]).await?;
        let changed = job.unless_stopped(server.start()).await?;
        task.output.set(ServerChange {
            server: Some(server.to_string()),
            running: Some(true),
            changed: Some(changed),
        });
        Ok(())
    }
}

impl RunTask for ServerStop {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let server = models.fleet()?.choose(self.server.as_deref(), &[Kind::LmStudio]).await?;
        let changed = job.unless_stopped(server.stop()).await?;
        task.output.set(ServerChange {
            server: Some(server.to_string()),
            running: Some(false),
            changed: Some(changed),
        });
        Ok(())
    }
}

/// The model, and the context that it would be loaded with.
async fn with_context(
    models: &Models,
    model: &str,
    context_length: Option<u32>,
) -> Result<(Listed, Option<u32>)> {
    let listed = models.fleet()?.find(model).await?;
    let settings =
        Settings { context_length, ..Settings::default() }.or(&Defaults::of(&listed).get(models).await?);
    listed.model.check_settings(&settings)?;
    Ok((listed, settings.context_length))
}

impl AnswerQuery for EstimateLoad {
    async fn answer(self, query: &mut Query<'_>) -> Result<LoadEstimate> {
        let (listed, context_length) =
            with_context(&query.services.models, &self.model, self.context_length).await?;
        let estimate = listed.server.estimate(&listed.model, context_length).await?;
        Ok(LoadEstimate {
            model: listed.name,
            context_length,
            total_bytes: estimate.total_bytes,
            explanation: estimate.explanation,
        })
    }
}

impl RunTask for LoadModel {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let (listed, context_length) = with_context(models, &self.model, self.context_length).await?;
        let mut listen = show_phase(job);
        let loading = listed.server.load(&listed.model.key, context_length, self.reload, &mut listen);
        let (instance, reloaded) = job.unless_stopped(loading).await?;
        task.output.set(LoadChange {
            model: Some(listed.name),
            loaded: Some(true),
            context_length: Some(instance.context_length),
            reloaded: Some(reloaded),
            changed: None,
        });
        Ok(())
    }
}

impl RunTask for UnloadModel {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let listed = models.fleet()?.find(&self.model).await?;
        let changed = job.unless_stopped(listed.server.unload(&listed.model.key)).await?;
        task.output.set(LoadChange {
            model: Some(listed.name),
            loaded: Some(false),
            changed: Some(changed),
            ..LoadChange::default()
        });
        Ok(())
    }
}

impl RunTask for ModelDefaults {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let models = &task.services.models;
        let Self { model, context_length, temperature, max_output_tokens, reasoning, clear } = self;
        let listed = models.fleet()?.find(&model).await?;
        let defaults = Defaults::of(&listed);
        let earlier = if clear { Settings::default() } else { defaults.get(models).await? };
        let settings =
            Settings { context_length, temperature, max_output_tokens, reasoning, integrations: Vec::new() }
                .or(&earlier);
        listed.model.check_settings(&settings)?;
        defaults.set(models, &settings).await;
        task.output.set(SavedDefaults { model: Some(listed.name), defaults: Some(settings) });
        Ok(())
    }
}

impl RunTask for DownloadModel {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let server = models.fleet()?.choose(self.server.as_deref(), &[Kind::LmStudio, Kind::Ollama]).await?;
        task.output.edit(|output| output.server = Some(server.to_string()));
        job.show_phase("downloading".to_owned());
        // Ollama sends many steps a second, and each that is shown costs a commit.
        let mut shown = None;
        let mut show = |download: &Download| {
            let percent = download
                .downloaded_bytes
                .zip(download.total_bytes)
                .and_then(|(done, all)| (done * 100).checked_div(all));
            if shown.replace((download.state, percent)) != Some((download.state, percent)) {
                task.output.edit(|output| output.download = Some(download.clone()));
            }
        };
        let downloading = server.download(self.model.trim(), self.quantization.as_deref(), &mut show);
        job.unless_stopped(downloading).await.inspect_err(|_| {
            if job.check_stop().is_err() && server.kind() == Some(Kind::LmStudio) {
                task.output.edit(|output| output.warning = Some(STILL_DOWNLOADING.into()));
            }
        })
    }
}

impl AnswerQuery for DownloadStatus {
    async fn answer(self, query: &mut Query<'_>) -> Result<DownloadList> {
        let mut rows = Vec::new();
        for server in query.services.models.fleet()?.servers {
            for (model, download) in server.downloads().await? {
                let model_fits = self.model.as_ref().is_none_or(|wanted| wanted.trim() == model);
                if model_fits && (self.job_id.is_none() || self.job_id == download.job_id) {
                    rows.push(ListedDownload { model, server: server.to_string(), download });
                }
            }
        }
        let left_out = rows.split_off(budget::count_within(&rows, budget::PAGE)).len();
        let next =
            (left_out > 0).then(|| format!("{left_out} more are not shown; pass model for one of them."));
        Ok(DownloadList { downloads: rows, next })
    }
}
