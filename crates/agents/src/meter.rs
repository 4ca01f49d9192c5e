//! What an agent says of its use, and of its subscription's limits.

use chrono::{DateTime, Utc};
use longarm_protocol::tools::Usage;
use serde_json::Value;

use crate::acp::messages::items;

#[derive(Default)]
pub(crate) struct Meter {
    /// Since it was last read.
    usage: Usage,
    cost_so_far: f64,
    used_percent: Option<u64>,
    /// When the last of the limits that are used up is lifted.
    pub resets_at: Option<DateTime<Utc>>,
}

impl Meter {
    /// Takes the `usage` of a prompt's result.
    pub fn count_tokens(&mut self, tokens: &Value) {
        let names = ["inputTokens", "cachedWriteTokens", "cachedReadTokens", "outputTokens"];
        let [input_tokens, written, cached_tokens, output_tokens] = names.map(|name| tokens[name].as_u64());
        self.add(Usage { input_tokens, cached_tokens, output_tokens, ..Usage::default() });
        self.add(Usage { input_tokens: written, ..Usage::default() });
    }

    /// Agents give the whole conversation's.
    pub fn count_cost(&mut self, cost: &Value) {
        if let Some(total) = cost["amount"].as_f64().filter(|_| cost["currency"] == "USD") {
            let more = (total - std::mem::replace(&mut self.cost_so_far, total)).max(0.0);
            self.add(Usage { cost_usd: Some(more), ..Usage::default() });
        }
    }

    /// Takes the parameters of `quota/status_update`.
    pub fn note_limits(&mut self, quota: &Value) {
        let limits = || items(&quota["pools"]).flat_map(|pool| items(&pool["meters"]));
        let percent = |limit: &Value| limit["usedPercent"].as_f64().map(|used| used as u64);
        self.used_percent = limits().filter_map(percent).max();
        let used_up = limits().filter(|limit| limit["status"] == "exceeded" || percent(limit) >= Some(100));
        self.resets_at = used_up.filter_map(|limit| time(&limit["resetsAt"])).max();
    }

    fn add(&mut self, more: Usage) {
        self.usage = std::mem::take(&mut self.usage).and(more);
    }

    pub fn read(&mut self) -> Option<Usage> {
        let usage = Usage { limit_used_percent: self.used_percent, ..std::mem::take(&mut self.usage) };
        (usage != Usage::default()).then_some(usage)
    }
}

pub(crate) fn time(text: &Value) -> Option<DateTime<Utc>> {
    text.as_str()?.parse().ok()
}
