//! `list_devices`.

use futures_util::future::join_all;
use longarm_ledger::{devices::Device, workspaces::Workspace};
use longarm_protocol::{
    Result, budget,
    tools::{DeviceList, ListDevices, ListedDevice, ListedWorkspace},
};

use crate::{
    call::Call,
    handlers::Handle,
    paging::{PAGE_ROWS, page},
};

impl Handle for ListDevices {
    async fn handle(self, call: &Call<'_>) -> Result<DeviceList> {
        let ledger = call.ledger;
        let paired = ledger
            .devices
            .list(call.account(), budget::parse_cursor(self.cursor.as_deref())?, PAGE_ROWS)
            .await?;
        let workspaces =
            ledger.workspaces.open_on(&Vec::from_iter(paired.iter().map(|device| device.id))).await?;
        let online = join_all(paired.iter().map(|device| ledger.links.is_online(device))).await;
        let next = paired.is_empty().then(|| call.none_paired());
        let rows = paired.into_iter().zip(online).map(|(device, online)| {
            // A row read just before its device connected has no inventory yet, and is shown as it was then.
            let online = online && device.link_id.is_some();
            (device.id, describe(device, online, &workspaces))
        });
        let (devices, paging) = page(rows, budget::PAGE);
        Ok(DeviceList { devices, paging, next })
    }
}

fn describe(device: Device, online: bool, workspaces: &[Workspace]) -> ListedDevice {
    let inventory = device.inventory.0;
    let allowed =
        workspaces.iter().filter(|workspace| workspace.device_id == device.id).filter_map(|workspace| {
            let folder = inventory.folders.iter().find(|folder| folder.path == workspace.root)?;
            let (path, branch) = (workspace.path.clone(), workspace.branch.clone());
            Some(ListedWorkspace { workspace_id: workspace.id, path, access: folder.access, branch })
        });
    let mut allowed: Vec<_> = allowed.collect();
    let choices = Vec::from_iter(inventory.agent_choices);
    let choices = &choices[..budget::count_within(&choices, budget::PAGE / 3)];
    let room = budget::PAGE - 4_000 - budget::weight_of_json(&choices);
    let left_out = allowed.split_off(budget::count_within(&allowed, room)).len();
    ListedDevice {
        device_id: device.id,
        device_name: device.name,
        remark: device.remark,
        online,
        os: inventory.os,
        agents: inventory.agents,
        agent_choices: choices.iter().cloned().collect(),
        workspaces: allowed,
        workspaces_left_out: (left_out > 0)
            .then(|| format!("{left_out} more; workspace_open gives the id of any by its path.")),
        model_servers: inventory.model_servers,
        mcp_servers: inventory.mcp_servers,
        sandbox: inventory.sandbox,
        problem: inventory.problem,
        last_seen: if online { Some(chrono::Utc::now()) } else { device.last_seen },
    }
}
