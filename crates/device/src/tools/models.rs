//! `list_models` and `embed`.

use longarm_models::{Listed, similarity};
use longarm_protocol::{
    Result, budget, refuse,
    tools::{Embed, ListModels, ListedModel, ModelList},
};

use super::{AnswerQuery, Query, RunTask, Task};
use crate::{
    blocking::blocking,
    models::{Defaults, fit_or_say, show_phase},
};

const MAX_TEXTS: usize = 256;

impl AnswerQuery for ListModels {
    async fn answer(self, query: &mut Query<'_>) -> Result<ModelList> {
        let start: usize = budget::parse_cursor(self.cursor.as_deref())?.unwrap_or(0);
        let (models, problems) = query.services.models.fleet()?.models().await;
        let problems: Vec<_> = problems.into_iter().map(|problem| problem.message).collect();
        if models.is_empty() && !problems.is_empty() {
            refuse!(Unavailable, "{}", problems.join(" "));
        }
        let mut rows: Vec<_> = models.iter().skip(start).map(row).collect();
        rows.truncate(budget::count_within(
            &rows,
            budget::PAGE.saturating_sub(budget::weight_of_json(&problems)),
        ));
        let end = start.saturating_add(rows.len());
        Ok(ModelList { paging: (end < models.len()).then(|| end.to_string()).into(), models: rows, problems })
    }
}

fn row(Listed { name, server, model }: &Listed) -> ListedModel {
    ListedModel {
        model: name.clone(),
        server: server.to_string(),
        purpose: model.purpose,
        loaded: model.loaded().is_some(),
        context_length: model.loaded().map(|instance| instance.context_length),
        max_context_length: model.max_context_length,
        vision: model.vision,
        reasoning: model.reasoning.clone().unwrap_or_default(),
        size_bytes: model.size_bytes,
        integrations: server.address.integrations.clone(),
    }
}

impl RunTask for Embed {
    async fn run(self, task: Task<'_, Self>) -> Result<()> {
        let (job, models) = (task.job, &task.services.models);
        let Self { model, texts, include_vectors } = self;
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
        let listed = job.unless_stopped(models.fleet()?.find(&model)).await?;
        let context_length = Defaults::of(&listed).get(models).await?.context_length;
        let vectors = job
            .unless_stopped(listed.server.embed(
                &listed.model.key,
                &texts,
                context_length,
                &mut show_phase(job),
            ))
            .await?;
        task.output
            .edit(|output| (output.model, output.dimensions) = (Some(listed.name), Some(vectors[0].len())));

        let (matrix, vectors) = blocking(move || (similarity(&vectors), vectors)).await;
        let matrix = fit_or_say(job, "similarity", matrix).await;
        task.output.edit(|output| output.similarity = Some(matrix));
        if include_vectors {
            let widened =
                vectors.into_iter().map(|vector| vector.into_iter().map(f64::from).collect()).collect();
            let vectors = fit_or_say(job, "vectors", widened).await;
            task.output.edit(|output| output.vectors = Some(vectors));
        }
        Ok(())
    }
}
