//! The end of what a child wrote to its standard error, for failure messages.

use std::{sync::Arc, time::Duration};

use longarm_machine::{process::Reader, time_limit::within};
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio_util::task::AbortOnDropHandle;

const KEPT_BYTES: usize = 1500;
const KEPT_LINES: usize = 12;

pub struct Stderr {
    kept: Arc<Mutex<Vec<u8>>>,
    reading: AbortOnDropHandle<()>,
}

impl Stderr {
    pub fn follow(mut pipe: Reader) -> Self {
        let kept = Arc::<Mutex<Vec<u8>>>::default();
        let shared = kept.clone();
        let reading = tokio::spawn(async move {
            let mut buffer = vec![0; 8192];
            while let Ok(read @ 1..) = pipe.read(&mut buffer).await {
                let mut kept = shared.lock();
                kept.extend_from_slice(&buffer[..read]);
                let excess = kept.len().saturating_sub(KEPT_BYTES);
                kept.drain(..excess);
            }
        });
        Self { kept, reading: AbortOnDropHandle::new(reading) }
    }

    /// A closing sentence for a message about a child that has ended, or nothing if it was silent.
    pub async fn last_words(&mut self) -> String {
        if !self.reading.is_finished() {
            let _ = within(Duration::from_secs(1), &mut self.reading).await;
        }
        let kept = self.kept.lock();
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&kept)).to_string();
        let lines: Vec<_> = text.trim().lines().collect();
        match &lines[lines.len().saturating_sub(KEPT_LINES)..] {
            [] => String::new(),
            last => format!(" Its last lines on stderr:\n{}", last.join("\n")),
        }
    }
}
