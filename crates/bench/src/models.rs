//! What Longarm adds to a local model's turn, and how that grows with the history.

use std::time::Instant;

use anyhow::ensure;
use longarm_testkit::{
    harness::Stack,
    model_servers::{CHAT, ModelServer},
};
use serde_json::{Value, json};

use crate::times::median_ms;

/// Each figure is the median over this many turns of every session.
const SPAN: usize = 10;

#[derive(clap::Args)]
pub struct Models {
    /// The lengths of history to report, in turns of about 1 KB
    #[arg(long, value_delimiter = ',', default_value = "10,50,100,200")]
    turns: Vec<usize>,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    sessions: u8,
}

impl Models {
    /// The model is the LM Studio double, which answers at once. Each turn's request is then sent to it directly.
    pub async fn run(self) -> anyhow::Result<()> {
        let (double, stack) = (ModelServer::lm_studio(), Stack::start().await);
        // A message is one token, so that 500 turns fit.
        double.engine().bytes_per_token = usize::MAX;
        double.engine().load(CHAT, 8192);
        stack.device.home.run(&["device", "model-server", "add", &double.url()]).await;
        let (http, route) =
            (reqwest::Client::builder().no_proxy().build()?, format!("{}/v1/chat/completions", double.url()));

        let mut times = vec![Vec::new(); self.turns.iter().copied().max().unwrap_or_default()];
        for _ in 0..self.sessions {
            let session = stack.client.call("session_start", json!({ "model": CHAT })).await;
            for samples in &mut times {
                let arguments = json!({ "session_id": session["session_id"], "message": "x".repeat(1000) });
                let start = Instant::now();
                let answer = stack
                    .client
                    .rpc("tools/call", json!({ "name": "session_send", "arguments": arguments }))
                    .await;
                let through = start.elapsed();
                ensure!(
                    answer["result"]["structuredContent"]["status"] == "completed",
                    "a turn failed: {answer}"
                );

                let request: Option<Value> = double.engine().chats.drain(..).next_back();
                let request = http.post(&route).json(&request);
                let start = Instant::now();
                let reply = request.send().await?.text().await?;
                samples.push((through, start.elapsed()));
                ensure!(reply.ends_with("[DONE]\n\n"), "a direct call failed: {reply}");
            }
        }
        for turns in self.turns.into_iter().filter(|&turns| turns > 0) {
            let (through, direct) = times[turns.saturating_sub(SPAN)..turns].concat().into_iter().unzip();
            let (through, direct) = (median_ms(through), median_ms(direct));
            println!(
                "{turns:>4} turns  Longarm {through:>6.2} ms  direct {direct:>6.2} ms  added {:>6.2} ms",
                through - direct
            );
        }
        Ok(())
    }
}
