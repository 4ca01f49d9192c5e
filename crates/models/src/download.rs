//! Has a server fetch a model.

use std::{collections::BTreeMap, time::Duration};

pub use longarm_protocol::tools::{Download, DownloadState};
use longarm_protocol::{Result, refuse};
use parking_lot::Mutex;

use crate::{
    Kind, Server,
    api::{lm_studio, ollama},
};

/// The latest news of each download since the daemon started, by model.
#[derive(Default)]
pub struct Downloads(Mutex<BTreeMap<String, Download>>);

/// Marks a pull as stopped if it is given up, by an error or a cancel.
struct Pulling<'a>(&'a Downloads, &'a str);

impl Drop for Pulling<'_> {
    fn drop(&mut self) {
        if let Some(download) = self.0.0.lock().get_mut(self.1).filter(|download| download.is_open()) {
            download.state = DownloadState::Stopped;
        }
    }
}

impl Server {
    /// Follows the download to its end, telling `on` of each step.
    pub async fn download(
        &self,
        model: &str,
        quantization: Option<&str>,
        on: &mut (dyn FnMut(&Download) + Send),
    ) -> Result<()> {
        let mut record = |download: &Download| {
            self.downloads.0.lock().insert(model.to_owned(), download.clone());
            on(download);
        };
        match self.models().await?.0 {
            Kind::LlamaServer => refuse!(
                Unavailable,
                "{self} takes no downloads from Longarm. Start it with `-hf REPOSITORY`, or use LM Studio or Ollama."
            ),
            Kind::Ollama if quantization.is_some() => {
                refuse!(
                    InvalidArgument,
                    "Ollama takes the quantization in the model's tag, as in qwen3:8b-q8_0."
                )
            }
            Kind::Ollama => {
                let _pulling = Pulling(&self.downloads, model);
                self.explained(ollama::pull(&self.endpoint, model, &mut record).await)
            }
            Kind::LmStudio => {
                let mut download =
                    self.explained(lm_studio::start_download(&self.endpoint, model, quantization).await)?;
                record(&download);
                while let Some(job_id) = download.job_id.as_deref().filter(|_| download.is_open()) {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                    download = self.explained(lm_studio::download_status(&self.endpoint, job_id).await)?;
                    record(&download);
                }
                if download.state == DownloadState::Failed {
                    refuse!(ModelFailed, "{self} could not download {model}. Its Downloads panel says why.");
                }
                Ok(())
            }
        }
    }

    /// The downloads asked of it since the daemon started, by model.
    pub async fn downloads(&self) -> Result<BTreeMap<String, Download>> {
        let mut downloads = self.downloads.0.lock().clone();
        // LM Studio carries on after a cancel, with nobody following.
        for download in downloads.values_mut().filter(|download| download.is_open()) {
            if let Some(job_id) = &download.job_id {
                *download = self.explained(lm_studio::download_status(&self.endpoint, job_id).await)?;
            }
        }
        Ok(downloads)
    }
}
