//! The times taken so far.

use std::time::{Duration, Instant};

use longarm_testkit::harness::{Stack, with};
use serde_json::{Value, json};

use crate::times::median_ms;

/// How often each thing is timed.
pub const RUNS: usize = 7;

#[derive(Default)]
pub struct Table {
    /// Each name's times on small inputs, and on large ones.
    rows: Vec<(String, [Vec<Duration>; 2])>,
    /// Which of the two the next times are.
    pub is_large: bool,
}

impl Table {
    pub async fn time<T>(&mut self, name: &str, work: impl Future<Output = T>) -> T {
        let row = self.rows.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.rows.push((name.into(), Default::default()));
            self.rows.len() - 1
        });
        let start = Instant::now();
        let done = work.await;
        self.rows[row].1[usize::from(self.is_large)].push(start.elapsed());
        done
    }

    /// Times the tool that `name` begins with. It must succeed, with the fields of `expected` in its result.
    pub async fn call(&mut self, stack: &Stack, name: &str, arguments: Value, expected: Value) -> Value {
        let tool = name.split(' ').next().unwrap_or(name);
        let result = self.time(name, stack.client.call(tool, arguments)).await;
        let has_completed = result["status"].as_str().is_none_or(|status| status == "completed");
        assert!(result["error"].is_null() && has_completed, "{name}: {result}");
        assert_eq!(with(&result, expected), result, "{name}");
        result
    }

    /// The same in the stack's workspace.
    pub async fn call_here(&mut self, stack: &Stack, name: &str, arguments: Value, expected: Value) -> Value {
        self.call(stack, name, with(&json!({ "workspace_id": stack.workspace_id }), arguments), expected)
            .await
    }

    pub fn print(self) {
        for (name, sizes) in self.rows {
            let medians = sizes.into_iter().filter(|times| !times.is_empty()).map(median_ms);
            println!("{name:<32}{}", medians.map(|median| format!("{median:>10.1}")).collect::<String>());
        }
    }
}
