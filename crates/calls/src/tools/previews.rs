//! `preview_open`.

use longarm_protocol::{
    Result, refuse,
    tools::{OnDevice, PreviewLink, PreviewOpen},
};

use crate::{call::Call, handlers::Handle};

impl Handle for PreviewOpen {
    async fn handle(self, call: &Call<'_>) -> Result<OnDevice<PreviewLink>> {
        let (front, plan) = (&call.services.front, call.plan(&self).await?);
        if !front.serves_previews {
            refuse!(
                Unavailable,
                "This gateway has no address for previews. Its operator must set --preview-domain or --preview-ports. \
                 preview_screenshot works without."
            );
        }
        let OnDevice { reply: server, device_id, device_name } = call.ask::<Self>(plan).await?;
        let preview = call.ledger.previews.open(self.workspace_id, server.port, &server.project).await?;
        let (url, blocked_hosts) =
            (front.public_url.clone() + &preview.page(), preview.blocked_beside(&server.hosts));
        let mut next = "Give the user the url. Only they can open it, while the server runs. For a certain page, add ?path=/its/path.".to_owned();
        if blocked_hosts.iter().any(|host| preview.is_own(host)) {
            next += " Its page names the server as localhost, which the user's browser cannot reach: use relative addresses.";
        }
        if blocked_hosts.iter().any(|host| !preview.is_own(host)) {
            next += &format!(" Its page was kept from blocked_hosts, which they can allow at {url}/hosts");
        }
        Ok(OnDevice {
            reply: PreviewLink { url, port: server.port, blocked_hosts, next },
            device_id,
            device_name,
        })
    }
}
