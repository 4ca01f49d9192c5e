//! `file_read` and `file_write`.

use longarm_protocol::{
    Fields, Result, refuse,
    tools::{Answer, FileLink, FileRead, FileWrite},
};
use serde_json::Value;

use crate::{
    call::Call,
    downloads::{download_url, resource_uri},
    handlers::{Handle, Route},
    outcome::Outcome,
    plan::Plan,
};

/// A result has no room for a longer one.
const MAX_URL_BYTES: usize = 1_500;

impl Handle for FileRead {
    async fn handle(self, call: &Call<'_>) -> Result<Answer> {
        let mut answer = call.forward(call.plan(&self).await?).await?;
        let Answer { fields, links, error, .. } = &mut answer;
        match fields.get_mut("files").and_then(Value::as_array_mut) {
            Some(files) => links.extend(files.iter_mut().filter_map(|file| {
                let path = file["path"].as_str()?.to_owned();
                add_addresses(call, &self, &path, file.as_object_mut()?)
            })),
            None => {
                links.extend(add_addresses(call, &self, self.path.as_deref().unwrap_or_default(), fields))
            }
        }
        *error = fields.shift_remove("error").and_then(|error| serde_json::from_value(error).ok());
        Ok(answer)
    }

    fn outcome(answer: Answer) -> Outcome {
        Outcome::Answer(answer)
    }
}

/// Only a file has a version. One that is not plain text gets a link too.
fn add_addresses(call: &Call, read: &FileRead, path: &str, file: &mut Fields) -> Option<FileLink> {
    let url = download_url(&call.services.front.public_url, read.workspace_id, path);
    (file.contains_key("version") && url.len() <= MAX_URL_BYTES).then_some(())?;
    file.insert("download_url".into(), url.into());
    Some(FileLink {
        mime_type: file.get("mime_type")?.as_str()?.into(),
        size: file.get("size")?.as_u64()?,
        name: path.rsplit(['/', '\\']).next()?.into(),
        uri: resource_uri(read.workspace_id, path),
    })
}

impl Route for FileWrite {
    async fn route(mut self, call: &Call<'_>) -> Result<Plan> {
        let others = usize::from(self.content_base64.is_some()) + usize::from(self.file.is_some());
        // Models fill in what they do not mean to use.
        self.content.take_if(|content| others > 0 && content.is_empty());
        match others + usize::from(self.content.is_some()) {
            0 => refuse!(
                InvalidArgument,
                "content is required. Pass a string, or else content_base64 or file."
            ),
            1 => {}
            _ => refuse!(InvalidArgument, "Pass only one of content, content_base64 and file."),
        }
        let obstacle = call.take_in(self.workspace_id, self.file.as_mut_slice()).await?;
        Ok(call.plan(&self).await?.obstructed_by(obstacle))
    }
}
