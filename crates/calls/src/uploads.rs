//! Fetches the files that a host hands to a call. Their addresses do not last, so this comes before the task is stored.

use bytes::Bytes;
use futures_util::stream;
use longarm_ledger::uploads::{CHUNK, NewUpload, check_size};
use longarm_protocol::{AccountId, DeviceId, Error, Result, UploadId, WorkspaceId, tools::FileParameter};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::call::{Call, Services};

impl Call<'_> {
    /// Gives each its `upload_id`. A failure is an obstacle, since a retry must find its task though the address has lapsed.
    pub async fn take_in(
        &self,
        workspace: WorkspaceId,
        files: &mut [FileParameter],
    ) -> Result<Option<Error>> {
        let mut obstacle = None;
        for (place, file) in files.iter_mut().enumerate() {
            let device = self.ledger.workspaces.get(self.account(), workspace).await?.device_id;
            let token = self.task.retry_token.as_deref();
            file.upload_id =
                token.map(|token| name_of(self.account(), token, place, file.file_id.as_deref()));
            if obstacle.is_none() {
                obstacle = Box::pin(self.store(device, file)).await.err().map(|error| {
                    error.code.because(format!("The file could not be fetched, so nothing was done. {error} Ask the user to attach it again."))
                });
            }
        }
        Ok(obstacle)
    }

    async fn store(&self, device_id: DeviceId, file: &mut FileParameter) -> Result<()> {
        let (uploads, max_bytes) = (&self.ledger.uploads, self.services.limits.max_upload_bytes);
        if let Some(name) = file.upload_id
            && uploads.renew(device_id, name).await?
        {
            return Ok(());
        }
        let (size, bytes) = (self.services.front.fetch)(file.download_url.clone()).await?;
        check_size(size.unwrap_or_default(), max_bytes)?;
        let new = NewUpload { account_id: self.account(), device_id, name: file.upload_id, max_bytes };
        file.upload_id = Some(uploads.store(new, bytes).await?);
        Ok(())
    }
}

/// Stores each under the name that its call will look for, so nothing is fetched.
pub async fn stage(
    services: &Services,
    account_id: AccountId,
    workspace: WorkspaceId,
    retry_token: &str,
    files: &[(String, Bytes)],
) -> Result<Value> {
    let (ledger, mut parameters) = (&services.ledger, Vec::new());
    for (place, (file_name, bytes)) in files.iter().enumerate() {
        let device_id = ledger.workspaces.get(account_id, workspace).await?.device_id;
        let (name, max_bytes) =
            (Some(name_of(account_id, retry_token, place, None)), services.limits.max_upload_bytes);
        let pieces = bytes.chunks(CHUNK).map(|piece| Ok(bytes.slice_ref(piece)));
        ledger
            .uploads
            .store(NewUpload { account_id, device_id, name, max_bytes }, stream::iter(Vec::from_iter(pieces)))
            .await?;
        parameters.push(json!({ "download_url": "about:blank", "file_name": file_name }));
    }
    Ok(parameters.into())
}

fn name_of(account: AccountId, retry_token: &str, place: usize, file_id: Option<&str>) -> UploadId {
    UploadId(Uuid::new_v5(&account.0, json!([retry_token, place, file_id]).to_string().as_bytes()))
}
