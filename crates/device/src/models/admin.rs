//! The `model-admin` tools.

use std::sync::Arc;

use longarm_models::{Download, Kind, Listed, Settings};
use longarm_protocol::{Result, budget, fields, fields_of, frames::Reply, tools::*};

use super::{catalogue::Defaults, fleet, show_phase};
use crate::{daemon::Daemon, query::Query, tasks::Job};

pub async fn status(query: Query, _: ServerStatus) -> Result<Reply> {
    let survey = fleet(&query.daemon)?.survey().await;
    let servers = survey.iter().map(|(server, listing)| {
        let instances = listing
            .iter()
            .flatten()
            .flat_map(|model| model.instances.iter().map(move |instance| (model, instance)));
        let loaded = instances.map(
            |(model, instance)| fields! { "model": model.key, "context_length": instance.context_length },
        );
        fields! {
            "url": server.address.base(),
            "kind": server.kind().map(|kind| kind.to_string()),
            "running": listing.is_ok(),
            "loaded": loaded.collect::<Vec<_>>(),
            "problem": listing.as_ref().err().map(|error| &error.message),
        }
    });
    let fields = fields! {
        "servers": servers.collect::<Vec<_>>(),
        "next": survey.is_empty().then_some("No model server was found; server_start starts LM Studio's."),
    };
    Ok(Reply { fields, ..Reply::default() })
}

pub async fn start(job: Arc<Job>, arguments: ServerStart) -> Result<()> {
    let server = fleet(&job.daemon)?.choose(arguments.server.as_deref(), &[Kind::LmStudio]).await?;
    let changed = job.unless_stopped(server.start()).await?;
    job.set(fields! { "server": server.to_string(), "running": true, "changed": changed });
    Ok(())
}

pub async fn stop(job: Arc<Job>, arguments: ServerStop) -> Result<()> {
    let server = fleet(&job.daemon)?.choose(arguments.server.as_deref(), &[Kind::LmStudio]).await?;
    let changed = job.unless_stopped(server.stop()).await?;
    job.set(fields! { "server": server.to_string(), "running": false, "changed": changed });
    Ok(())
}

/// The model, and the context that it would be loaded with.
async fn with_context(
    daemon: &Daemon,
    model: &str,
    context_length: Option<u32>,
) -> Result<(Listed, Option<u32>)> {
    let listed = fleet(daemon)?.find(model).await?;
    let settings =
        Settings { context_length, ..Settings::default() }.or(&Defaults::of(&listed).get(daemon).await?);
    listed.model.check_settings(&settings)?;
    Ok((listed, settings.context_length))
}

pub async fn estimate(query: Query, arguments: EstimateLoad) -> Result<Reply> {
    let (listed, context_length) =
        with_context(&query.daemon, &arguments.model, arguments.context_length).await?;
    let estimate = listed.server.estimate(&listed.model, context_length).await?;
    let fields = fields! {
        "model": listed.name,
        "context_length": context_length,
        "total_bytes": estimate.total_bytes,
        "explanation": estimate.explanation,
    };
    Ok(Reply { fields, ..Reply::default() })
}

pub async fn load(job: Arc<Job>, arguments: LoadModel) -> Result<()> {
    let (listed, context_length) =
        with_context(&job.daemon, &arguments.model, arguments.context_length).await?;
    let mut listen = show_phase(&job);
    let loading = listed.server.load(&listed.model.key, context_length, arguments.reload, &mut listen);
    let (instance, reloaded) = job.unless_stopped(loading).await?;
    job.set(fields! { "model": listed.name, "loaded": true, "context_length": instance.context_length, "reloaded": reloaded });
    Ok(())
}

pub async fn unload(job: Arc<Job>, arguments: UnloadModel) -> Result<()> {
    let listed = fleet(&job.daemon)?.find(&arguments.model).await?;
    let changed = job.unless_stopped(listed.server.unload(&listed.model.key)).await?;
    job.set(fields! { "model": listed.name, "loaded": false, "changed": changed });
    Ok(())
}

pub async fn defaults(job: Arc<Job>, arguments: ModelDefaults) -> Result<()> {
    let ModelDefaults { model, context_length, temperature, max_output_tokens, reasoning, clear } = arguments;
    let listed = fleet(&job.daemon)?.find(&model).await?;
    let defaults = Defaults::of(&listed);
    let earlier = if clear { Settings::default() } else { defaults.get(&job.daemon).await? };
    let settings =
        Settings { context_length, temperature, max_output_tokens, reasoning, integrations: Vec::new() }
            .or(&earlier);
    listed.model.check_settings(&settings)?;
    defaults.set(&job.daemon, &settings).await;
    job.set(fields! { "model": listed.name, "defaults": settings });
    Ok(())
}

pub async fn download(job: Arc<Job>, arguments: DownloadModel) -> Result<()> {
    let server =
        fleet(&job.daemon)?.choose(arguments.server.as_deref(), &[Kind::LmStudio, Kind::Ollama]).await?;
    job.set(fields! { "server": server.to_string(), "phase": "downloading" });
    // Ollama sends many steps a second, and each that is shown costs a commit.
    let mut shown = None;
    let mut show = |download: &Download| {
        let percent = download
            .downloaded_bytes
            .zip(download.total_bytes)
            .and_then(|(done, all)| (done * 100).checked_div(all));
        if shown.replace((download.state, percent)) != Some((download.state, percent)) {
            job.set(fields! { "download": download });
        }
    };
    let downloading = server.download(arguments.model.trim(), arguments.quantization.as_deref(), &mut show);
    job.unless_stopped(downloading).await.inspect_err(|_| {
        if job.check_stop().is_err() && server.kind() == Some(Kind::LmStudio) {
            job.set(
                fields! { "warning": "LM Studio goes on downloading. Only its Downloads panel can stop it." },
            );
        }
    })
}

pub async fn download_status(query: Query, arguments: DownloadStatus) -> Result<Reply> {
    let mut rows = Vec::new();
    for server in fleet(&query.daemon)?.servers {
        for (model, download) in server.downloads().await? {
            let model_fits = arguments.model.as_ref().is_none_or(|wanted| wanted.trim() == model);
            if model_fits && (arguments.job_id.is_none() || arguments.job_id == download.job_id) {
                let mut row = fields! { "model": model, "server": server.to_string() };
                row.extend(fields_of(download));
                rows.push(row);
            }
        }
    }
    let left_out = rows.split_off(budget::count_within(&rows, budget::PAGE)).len();
    let next = (left_out > 0).then(|| format!("{left_out} more are not shown; pass model for one of them."));
    Ok(Reply { fields: fields! { "downloads": rows, "next": next }, ..Reply::default() })
}
