//! `list_devices`.

use futures_util::future::join_all;
use longarm_protocol::{Fields, Result, budget, fields, tools::ListDevices};

use super::{
    Call,
    call::{PAGE_ROWS, page},
};
use crate::{
    devices::{self, Device, choice},
    workspaces::{self, Workspace},
};

pub async fn list(call: Call, arguments: ListDevices) -> Result<Fields> {
    let gateway = &call.gateway;
    let paired = devices::list(
        &gateway.db,
        call.account(),
        budget::parse_cursor(arguments.cursor.as_deref())?,
        PAGE_ROWS,
    )
    .await?;
    let workspaces =
        workspaces::open_on(&gateway.db, &paired.iter().map(|device| device.id).collect::<Vec<_>>()).await?;
    let online = join_all(paired.iter().map(|device| devices::is_online(gateway, device))).await;
    // A row read just before its device connected has no inventory yet, and is shown as it was then.
    let rows = paired.iter().zip(online).map(|(device, online)| {
        (device.id, describe(device, online && device.link_id.is_some(), &workspaces))
    });
    let mut answer = page("devices", rows.collect(), budget::PAGE);
    if paired.is_empty() {
        answer.insert("next".into(), choice::none_paired(gateway).into());
    }
    Ok(answer)
}

fn describe(device: &Device, online: bool, workspaces: &[Workspace]) -> Fields {
    let inventory = &device.inventory;
    let allowed = workspaces.iter().filter(|workspace| workspace.device_id == device.id).filter_map(|workspace| {
        let folder = inventory.folders.iter().find(|folder| folder.path == workspace.root)?;
        Some(fields! { "workspace_id": workspace.id, "path": workspace.path, "access": folder.access, "branch": workspace.branch })
    });
    let mut allowed: Vec<_> = allowed.collect();
    let left_out = allowed.split_off(budget::count_within(&allowed, budget::PAGE - 4_000)).len();
    let mut described = fields! {
        "device_id": device.id,
        "device_name": device.name,
        "remark": device.remark,
        "online": online,
        "os": inventory.os,
        "agents": inventory.agents,
        "workspaces": allowed,
        "workspaces_left_out": (left_out > 0).then(|| format!("{left_out} more; workspace_open gives the id of any by its path.")),
        "model_servers": Some(&inventory.model_servers).filter(|servers| !servers.is_empty()),
        "mcp_servers": Some(&inventory.mcp_servers).filter(|servers| !servers.is_empty()),
        "sandbox": inventory.sandbox,
        "problem": inventory.problem,
    };
    described.insert(
        "last_seen".into(),
        serde_json::json!(if online { Some(chrono::Utc::now()) } else { device.last_seen }),
    );
    described
}
