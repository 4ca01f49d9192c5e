//! Counts and times calls, for Prometheus.

use prometheus_client::metrics::{counter::Counter, family::Family, histogram::Histogram};

use super::Observed;

/// From a cached answer to the longest wait.
const BUCKETS: [f64; 12] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, 60.0];

pub struct CallMetrics {
    pub count: Family<[(&'static str, String); 2], Counter>,
    pub seconds: Family<[(&'static str, &'static str); 1], Histogram>,
}

impl Default for CallMetrics {
    fn default() -> Self {
        Self { count: Family::default(), seconds: Family::new_with_constructor(|| Histogram::new(BUCKETS)) }
    }
}

impl CallMetrics {
    pub fn record(&self, call: &Observed) {
        let outcome = call.error.clone().unwrap_or_else(|| "ok".into());
        self.count.get_or_create(&[("tool", call.tool.into()), ("outcome", outcome)]).inc();
        self.seconds.get_or_create(&[("tool", call.tool)]).observe(call.took.as_secs_f64());
    }
}
