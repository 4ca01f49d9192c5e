//! The paired computers. What they allow is only shown here: it is set on each computer itself.

use std::{sync::Arc, time::Duration};

use askama::Template;
use axum::{Form, extract::State};
use futures_util::future::join_all;
use longarm_ledger::devices::Device;
use longarm_protocol::{Access, AccountId, DeviceId, Result};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    Frame, Ids,
    live::{self, Live, Region},
    or_missing, words,
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn, done},
};

pub struct Computer {
    pub device: Device,
    pub online: bool,
}

impl Computer {
    pub fn problem(&self) -> Option<&str> {
        self.device.inventory.problem.as_deref()
    }

    fn effect_of_removal(&self) -> &'static str {
        match self.online {
            true => "It is cut off at once, and its running work stops.",
            false => {
                "It gets no more work. It is offline, so what runs there goes on until it next connects."
            }
        }
    }

    pub fn presence(&self) -> String {
        match (self.online, &self.device.last_seen) {
            (true, _) => "Online".into(),
            (false, Some(seen)) => format!("Offline, seen {}", words::ago(seen)),
            (false, None) => "Not started yet".into(),
        }
    }
}

pub async fn list(gateway: &Gateway, account: AccountId) -> Result<Vec<Computer>> {
    let paired = gateway.ledger.devices.list(account, None, i64::MAX).await?;
    let look = |device| async { Computer { online: gateway.ledger.links.is_online(&device).await, device } };
    Ok(join_all(paired.into_iter().map(look)).await)
}

#[derive(Template)]
#[template(path = "console/devices.html")]
struct DevicesPage<'a> {
    frame: Frame,
    public_url: &'a str,
    cards: String,
}

pub async fn show(State(gateway): State<Gateway>, person: SignedIn, live: Live) -> PageResult {
    live.show(Cards(person.account_id), |cards| {
        Frame::new(&person, "/devices").around(|frame| DevicesPage {
            frame,
            public_url: &gateway.public_url,
            cards,
        })
    })
    .await
}

struct Cards(AccountId);

#[derive(Template)]
#[template(path = "console/parts/devices.html")]
struct CardsView {
    computers: Vec<Computer>,
}

impl Region for Cards {
    const PACE: Duration = Duration::from_secs(1);

    async fn render(&mut self, gateway: &Gateway) -> Result<String> {
        live::html(CardsView { computers: list(gateway, self.0).await? })
    }

    fn subjects(&self) -> Vec<Uuid> {
        Vec::new()
    }
}

#[derive(Deserialize)]
pub struct Remark {
    remark: String,
}

pub async fn remark(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<DeviceId>,
    Form(form): Form<Remark>,
) -> PageResult {
    let remark = Some(form.remark.trim()).filter(|remark| !remark.is_empty());
    let name = &own(&gateway, &person, id).await?.name;
    gateway.ledger.devices.set_remark(person.account_id, id, remark).await?;
    Ok(done(
        "/devices",
        remark.map_or(format!("{name} has no remark now."), |remark| {
            format!("{name} is also called “{remark}” now.")
        }),
    ))
}

pub async fn remove(State(gateway): State<Gateway>, person: SignedIn, Ids(id): Ids<DeviceId>) -> PageResult {
    let device = own(&gateway, &person, id).await?;
    let was_online = gateway.ledger.links.is_online(&device).await;
    if device.removed_at.is_none() {
        gateway.ledger.remove_device(person.account_id, id).await?;
    }
    let rest =
        if was_online { "" } else { " It was offline, so what runs there goes on until it next connects." };
    Ok(done("/devices", format!("{} is removed.{rest}", device.name)))
}

async fn own(gateway: &Gateway, person: &SignedIn, id: DeviceId) -> Result<Arc<Device>> {
    let device = gateway.ledger.devices.get(person.account_id, id).await;
    device.map_err(or_missing)
}
