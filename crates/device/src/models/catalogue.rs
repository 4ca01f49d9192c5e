//! The models on offer, the defaults that go with each, and embeddings.

use std::sync::Arc;

use longarm_models::{Listed, Settings, similarity};
use longarm_protocol::{
    Fields, Result, budget, fields,
    frames::Reply,
    refuse,
    tools::{Embed, ListModels},
};
use serde_json::json;

use super::{fleet, set_or_say, show_phase};
use crate::{blocking::blocking, daemon::Daemon, journal::Change, query::Query, tasks::Job};

const DEFAULTS: &str = "model defaults";
const MAX_TEXTS: usize = 256;

/// Where a model's defaults are kept.
pub(super) struct Defaults(String);

impl Defaults {
    pub fn of(listed: &Listed) -> Self {
        Self(format!("{} {}", listed.server.address.base(), listed.model.key))
    }

    pub async fn get(&self, daemon: &Daemon) -> Result<Settings> {
        Ok(daemon.journal.get(DEFAULTS, &self.0).await?.unwrap_or_default())
    }

    pub async fn set(&self, daemon: &Daemon, settings: &Settings) {
        daemon.journal.write(vec![Change::put(DEFAULTS, &self.0, settings)]).await;
    }
}

pub async fn list(query: Query, arguments: ListModels) -> Result<Reply> {
    let start: usize = budget::parse_cursor(arguments.cursor.as_deref())?.unwrap_or(0);
    let (models, problems) = fleet(&query.daemon)?.models().await;
    let problems: Vec<_> = problems.into_iter().map(|problem| problem.message).collect();
    if models.is_empty() && !problems.is_empty() {
        refuse!(Unavailable, "{}", problems.join(" "));
    }
    let mut rows: Vec<_> = models.iter().skip(start).map(row).collect();
    rows.truncate(budget::count_within(
        &rows,
        budget::PAGE.saturating_sub(budget::weight_of_json(&problems)),
    ));
    let more = start.saturating_add(rows.len()) < models.len();
    let fields = fields! {
        "models": rows,
        "problems": Some(problems).filter(|problems| !problems.is_empty()),
        "more": more,
        "cursor": more.then(|| (start + rows.len()).to_string()),
    };
    Ok(Reply { fields, ..Reply::default() })
}

fn row(Listed { name, server, model }: &Listed) -> Fields {
    fields! {
        "model": name,
        "server": server.to_string(),
        "type": model.purpose,
        "loaded": model.loaded().is_some(),
        "context_length": model.loaded().map(|instance| instance.context_length),
        "max_context_length": model.max_context_length,
        "vision": model.vision,
        "reasoning": model.reasoning.as_ref().filter(|options| !options.is_empty()),
        "size_bytes": model.size_bytes,
        "integrations": Some(&server.address.integrations).filter(|names| !names.is_empty()),
    }
}

pub async fn embed(job: Arc<Job>, arguments: Embed) -> Result<()> {
    let Embed { model, texts, include_vectors } = arguments;
    if texts.len() > MAX_TEXTS {
        refuse!(
            TooLarge,
            "texts has {} entries, over the limit of {MAX_TEXTS}. Send fewer at a time.",
            texts.len()
        );
    }
    if texts.is_empty() || texts.iter().any(|text| text.trim().is_empty()) {
        refuse!(
            InvalidArgument,
            "texts is empty, or holds an empty text. Pass at least one, each with words in it."
        );
    }
    let listed = job.unless_stopped(fleet(&job.daemon)?.find(&model)).await?;
    let context_length = Defaults::of(&listed).get(&job.daemon).await?.context_length;
    let vectors = job
        .unless_stopped(listed.server.embed(&listed.model.key, &texts, context_length, &mut show_phase(&job)))
        .await?;
    job.set(fields! { "model": listed.name, "dimensions": vectors[0].len() });

    let compare = move || (json!(similarity(&vectors)), include_vectors.then(|| json!(vectors)));
    let (matrix, vectors) = blocking(compare).await;
    set_or_say(&job, "similarity", matrix).await;
    if let Some(vectors) = vectors {
        set_or_say(&job, "vectors", vectors).await;
    }
    Ok(())
}
