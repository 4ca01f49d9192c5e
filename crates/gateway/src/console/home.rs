//! The first page: what needs the person, what is running, and which computers are online.

use std::time::Duration;

use askama::Template;
use axum::extract::{Query, State};
use longarm_identity::grants;
use longarm_ledger::{previews::Preview, tasks::history::Filter};
use longarm_protocol::{AccountId, Result, TaskId};
use serde::Deserialize;
use uuid::Uuid;

use super::{
    Frame,
    devices::{self, Computer},
    live::{self, Live, Region},
    words,
    work::{self, Work},
};
use crate::{
    notify::channels,
    state::Gateway,
    web::{PageResult, SignedIn},
};

const OPEN_TASKS: usize = 30;
const RECENT_TASKS: i64 = 8;
const TASKS_A_PAGE: usize = 40;

#[derive(Template)]
#[template(path = "console/home.html")]
struct Home {
    frame: Frame,
    overview: String,
}

pub async fn show(person: SignedIn, live: Live) -> PageResult {
    live.show(Overview(person.account_id), |overview| {
        Frame::new(&person, "/").around(|frame| Home { frame, overview })
    })
    .await
}

struct Overview(AccountId);

#[derive(Template)]
#[template(path = "console/parts/overview.html")]
struct OverviewView<'a> {
    public_url: &'a str,
    asking: Vec<Work>,
    running: Vec<Work>,
    has_more_open: bool,
    recent: Vec<Work>,
    previews: Vec<Preview>,
    computers: Vec<Computer>,
    /// Nothing has run yet.
    is_new: bool,
    has_app: bool,
    has_channel: bool,
    failing_channels: Vec<String>,
    stopped_schedules: i64,
}

impl Region for Overview {
    const PACE: Duration = Duration::from_millis(500);

    async fn render(&mut self, gateway: &Gateway) -> Result<String> {
        let (db, account) = (&gateway.db, self.0);
        let unfinished = Filter { finished: Some(false), urgent_first: true, ..Filter::default() };
        let mut open = work::list(gateway, account, unfinished, OPEN_TASKS + 1).await?;
        let has_more_open = work::cut(&mut open, OPEN_TASKS);
        let mut recent =
            work::describe(gateway, gateway.ledger.tasks.last_ended(account, 3 * RECENT_TASKS).await?)
                .await?;
        let is_new = open.is_empty() && recent.is_empty();
        recent.retain(|work| !work.is_a_step());
        recent.truncate(RECENT_TASKS as usize);
        let (asking, running) = open.into_iter().partition(|work| work.task.pending_approval().is_some());
        let mut channels = channels::list(db, account).await?;
        channels.retain(|channel| channel.grant_id.is_none());
        let has_app = !is_new || !grants::list(db, Some(account)).await?.is_empty();
        let computers = devices::list(gateway, account).await?;
        live::html(OverviewView {
            public_url: &gateway.public_url,
            asking,
            running,
            has_more_open,
            recent,
            previews: gateway.ledger.previews.recent(account).await?,
            computers,
            is_new,
            has_app,
            stopped_schedules: gateway.ledger.schedules.count_stopped(account).await?,
            has_channel: !channels.is_empty(),
            failing_channels: channels
                .iter()
                .filter(|channel| channel.last_error.is_some())
                .map(|channel| channel.name())
                .collect(),
        })
    }

    fn subjects(&self) -> Vec<Uuid> {
        vec![self.0.0]
    }
}

impl OverviewView<'_> {
    fn has_folder(&self) -> bool {
        self.computers.iter().any(|computer| !computer.device.inventory.folders.is_empty())
    }

    fn troubled(&self) -> Vec<(&Computer, &str)> {
        let problem = |computer| Some((computer, Computer::problem(computer)?));
        self.computers.iter().filter_map(problem).collect()
    }
}

#[derive(Deserialize)]
pub struct Paging {
    before: Option<TaskId>,
}

#[derive(Template)]
#[template(path = "console/tasks.html")]
struct AllTasks {
    frame: Frame,
    tasks: Vec<Work>,
    has_older: bool,
}

pub async fn all_tasks(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Query(paging): Query<Paging>,
) -> PageResult {
    let filter = Filter { before: paging.before, ..Filter::default() };
    let mut tasks = work::list(&gateway, person.account_id, filter, TASKS_A_PAGE + 1).await?;
    let has_older = work::cut(&mut tasks, TASKS_A_PAGE);
    Frame::new(&person, "/").around(|frame| AllTasks { frame, tasks, has_older })
}
