//! The images that an agent looks at or makes, for its result.

use std::{collections::VecDeque, path::Path};

use base64::prelude::*;
use longarm_agents::Picture;
use longarm_machine::attachments::Attachments;
use longarm_protocol::{Access, Note};

use crate::{blocking::blocking, job::Job};

/// A chat shows each to its model, so only the latest are kept.
const KEPT: usize = 6;

#[derive(Default)]
pub struct Pictures(VecDeque<Picture>);

impl Pictures {
    pub fn add(&mut self, picture: Picture) {
        self.0.retain(|known| *known != picture);
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        self.0.push_back(picture);
    }

    pub async fn attach(self, job: &Job, workspace: &Path) {
        for picture in self.0 {
            let content = match picture {
                Picture::Bytes { mime_type, bytes } => Some((mime_type, bytes)),
                Picture::File(path) => Box::pin(read(job, workspace, &path)).await,
            };
            if let Some(Err(error)) = content.map(|(mime_type, bytes)| job.attach(&mime_type, bytes)) {
                job.note(Note::new(format!("An image is left out: {error}")));
            }
        }
    }
}

/// The agent names the file, so only the workspace's own are read.
async fn read(job: &Job, workspace: &Path, path: &Path) -> Option<(String, Vec<u8>)> {
    let (workspace, path) =
        (job.device.policy.rules().workspace(workspace, Access::Read).ok()?, path.to_str()?.into());
    let read = blocking(move || Attachments::read(Some(&workspace.open()?), &[], &[], &[path])).await;
    let image = read.ok()?.images.pop()?;
    Some((image.mime_type.into(), BASE64_STANDARD.decode(image.base64).ok()?))
}
