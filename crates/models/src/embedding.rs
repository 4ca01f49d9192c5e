//! Texts as vectors.

use std::sync::Arc;

use longarm_protocol::{Code, Result};

use crate::{
    Kind, Model, Purpose, Server,
    api::{Fault, ollama, openai},
    conversation::Listener,
    tokens,
};

impl Server {
    /// One vector for each text, all of one length.
    pub async fn embed(
        self: &Arc<Self>,
        key: &str,
        texts: &[String],
        context_length: Option<u32>,
        on: Listener<'_>,
    ) -> Result<Vec<Vec<f32>>> {
        let check = |model: &Model| model.check_purpose(Purpose::Embedding);
        let lease = self.lease(key, context_length, false, check, on).await?;
        let size = lease.instance.context_length;
        let (needed, longest) =
            texts.iter().map(|text| tokens::likely(text)).zip(0..).max().unwrap_or_default();
        let overflow = || {
            Code::ContextOverflow.because(format!(
                "texts[{longest}] needs about {needed} tokens, more than {key} reads at once with its context of \
                 {size}. Nothing was cut. Split the text."
            ))
        };
        let outcome = match lease.kind {
            Kind::Ollama => ollama::embed(&self.endpoint, &lease.instance, texts).await,
            // It cuts a long text short and counts nothing, so the estimate has to decide.
            Kind::LmStudio if needed > size => return Err(overflow()),
            Kind::LmStudio | Kind::LlamaServer => openai::embed(&self.endpoint, &lease.instance, texts).await,
        };
        let vectors =
            outcome.map_err(|fault| if fault.is_overflow() { overflow() } else { self.explain(fault) })?;
        let vectors: Vec<Vec<f32>> = serde_json::from_value(vectors).unwrap_or_default();
        let whole = |vector: &Vec<f32>| !vector.is_empty() && vector.len() == vectors[0].len();
        if vectors.len() == texts.len() && vectors.iter().all(whole) {
            Ok(vectors)
        } else {
            Err(self.explain(Fault::Garbled))
        }
    }
}

/// The cosine of each pair of vectors, to four places.
pub fn similarity(vectors: &[Vec<f32>]) -> Vec<Vec<f64>> {
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>();
    let lengths: Vec<_> = vectors.iter().map(|vector| dot(vector, vector).sqrt().max(f64::EPSILON)).collect();
    let cosine =
        |a: usize, b: usize| (dot(&vectors[a], &vectors[b]) / (lengths[a] * lengths[b]) * 1e4).round() / 1e4;
    (0..vectors.len()).map(|a| (0..vectors.len()).map(|b| cosine(a, b)).collect()).collect()
}
