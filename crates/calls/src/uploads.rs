//! Fetches the files that a host hands to a call. Their addresses do not last, so this comes before the task is stored.

use longarm_ledger::uploads::{NewUpload, check_size};
use longarm_protocol::{DeviceId, Error, Result, UploadId, WorkspaceId, tools::FileParameter};
use uuid::Uuid;

use crate::call::Call;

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
            file.upload_id = self.task.retry_token.as_ref().map(|token| {
                let name = serde_json::json!([token, place, file.file_id]).to_string();
                UploadId(Uuid::new_v5(&self.account().0, name.as_bytes()))
            });
            if obstacle.is_none() {
                obstacle = Box::pin(self.store(device, file)).await.err().map(|error| {
                    error.code.because(format!("The file could not be fetched, so nothing was done. {error}"))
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
