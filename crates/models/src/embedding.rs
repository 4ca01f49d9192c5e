//! Texts as vectors.

use std::sync::Arc;

use longarm_protocol::{Code, Result};

use crate::{
    Instance, Kind, Model, Purpose, Server,
    api::{Fault, Outcome, ollama, openai},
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
        let overflow = |index: usize| {
            Code::ContextOverflow.because(format!(
                "texts[{index}] is more than {key} reads at once: about {} tokens, with a context of {size}. Split it.",
                tokens::likely(&texts[index])
            ))
        };
        let (kind, instance) = (lease.kind, &lease.instance);
        let explain =
            |fault: Fault| if fault.is_overflow() { overflow(longest) } else { self.explain(fault) };
        if kind == Kind::LmStudio {
            if needed / 2 > size {
                return Err(overflow(longest));
            }
            // It cuts a long text short and counts nothing. If two endings give one vector, it read neither.
            for (index, text) in texts.iter().enumerate().filter(|(_, text)| text.len() + 2 > size as usize) {
                let endings = [format!("{text} yes"), format!("{text} zero")];
                let pair = self.vectors(kind, instance, &endings).await.map_err(explain)?;
                if pair[0].iter().zip(&pair[1]).all(|(a, b)| (a - b).abs() < 1e-6) {
                    return Err(overflow(index));
                }
            }
        }
        self.vectors(kind, instance, texts).await.map_err(explain)
    }

    async fn vectors(&self, kind: Kind, instance: &Instance, texts: &[String]) -> Outcome<Vec<Vec<f32>>> {
        let vectors = match kind {
            Kind::Ollama => ollama::embed(&self.endpoint, instance, texts).await?,
            Kind::LmStudio | Kind::LlamaServer => openai::embed(&self.endpoint, instance, texts).await?,
        };
        let vectors: Vec<Vec<f32>> = serde_json::from_value(vectors).unwrap_or_default();
        let whole = |vector: &Vec<f32>| !vector.is_empty() && vector.len() == vectors[0].len();
        if vectors.len() == texts.len() && vectors.iter().all(whole) {
            Ok(vectors)
        } else {
            Err(Fault::Garbled)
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
