//! What is said beside a peer's turn.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Highlights, ModelAnswer, Shortfall, TaskOutput};
use crate::TaskId;

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PeerTurn {
    pub agent: Option<String>,
    pub sandboxed: Option<bool>,
    /// The latest of its tool calls.
    pub activity: Option<Vec<String>>,
    pub tool_calls: Option<usize>,
    /// The latest of the requests that it was refused.
    pub denied: Option<Vec<String>>,
    /// An agent gives only `model` and `context`. A local model in an agent's place gives nothing but this.
    #[serde(flatten)]
    pub answer: ModelAnswer,
    pub effort: Option<String>,
    pub usage: Option<Usage>,
    pub stopped_early: Option<String>,
    /// The commands that it has left running.
    pub background: Option<Vec<String>>,
    pub resume_command: Option<String>,
    pub plan: Option<Vec<PlanStep>>,
    /// The last ones of a conversation that this task resumed, oldest first.
    pub earlier_turns: Option<Vec<EarlierTurn>>,
}

impl TaskOutput for PeerTurn {
    fn highlights(&self) -> Highlights {
        let of_answer = self.answer.highlights();
        let shortfall = match (&self.stopped_early, &self.denied) {
            (Some(_), _) => Some(Shortfall::StoppedEarly),
            (None, Some(_)) => Some(Shortfall::Denied),
            (None, None) => of_answer.shortfall,
        };
        Highlights { shortfall, ..of_answer }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlanStep {
    #[serde(alias = "content")]
    pub text: String,
    /// `pending`, `in_progress` or `completed`.
    pub status: String,
}

/// What one task used, as far as the agent says.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    /// Of the subscription's fullest limit.
    pub limit_used_percent: Option<u64>,
}

impl Usage {
    /// The sum of the two.
    pub fn and(self, later: Self) -> Self {
        let sum = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
        Self {
            input_tokens: sum(self.input_tokens, later.input_tokens),
            cached_tokens: sum(self.cached_tokens, later.cached_tokens),
            output_tokens: sum(self.output_tokens, later.output_tokens),
            cost_usd: self
                .cost_usd
                .into_iter()
                .chain(later.cost_usd)
                .reduce(|a, b| a + b)
                .map(|sum| (sum * 1e6).round() / 1e6),
            limit_used_percent: later.limit_used_percent.or(self.limit_used_percent),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct EarlierTurn {
    pub message: String,
    pub output: String,
}

#[skip_serializing_none]
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GivenInput {
    pub turn_task_id: Option<TaskId>,
    pub delivered: Option<Delivery>,
}

impl TaskOutput for GivenInput {}

/// How words reached an agent that was at work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Delivery {
    Answered,
    Steered,
    /// It cannot be steered, so it was stopped and given them as a message.
    Interrupted,
}
