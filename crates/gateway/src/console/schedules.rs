//! The page of schedules and their runs.

use askama::Template;
use axum::{
    Form,
    extract::{Query, State},
};
use longarm_calls::{catalogue, schedule_view, timetable::Timetable};
use longarm_protocol::{
    ScheduleId, Scopes,
    tools::{ListedSchedule, ScheduleSet, ScheduledRun},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::{
    Frame, Ids, or_missing, tools,
    work::{self, Work},
};
use crate::{
    state::Gateway,
    web::{PageResult, SignedIn, done},
};

const PAGE: &str = "/schedules";
const A_PAGE: usize = 20;

#[derive(Deserialize)]
pub struct Wanted {
    before: Option<ScheduleId>,
}

#[derive(Template)]
#[template(path = "console/schedules.html")]
struct Schedules {
    frame: Frame,
    schedules: Vec<ListedSchedule>,
    tasks: Vec<Work>,
    has_older: bool,
}

impl Schedules {
    fn name<'a>(&self, schedule: &'a ListedSchedule) -> &'a str {
        schedule.name.as_deref().unwrap_or(catalogue().title(&schedule.tool))
    }

    fn times(&self, schedule: &ListedSchedule) -> String {
        Timetable::new(&schedule.cron, &schedule.time_zone)
            .map_or(schedule.cron.clone(), |times| times.in_words())
    }

    fn task_of(&self, run: &ScheduledRun) -> Option<&Work> {
        self.tasks.iter().find(|work| Some(work.task.id) == run.task_id)
    }
}

pub async fn show(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Query(Wanted { before }): Query<Wanted>,
) -> PageResult {
    let (ledger, account) = (&gateway.ledger, person.account_id);
    let mut found = ledger
        .schedules
        .list(account, &catalogue().seen_with(Scopes::all()), before, A_PAGE as i64 + 1)
        .await?;
    let has_older = work::cut(&mut found, A_PAGE);
    let schedules = schedule_view::list(ledger, account, &found).await?;
    let ids =
        Vec::from_iter(schedules.iter().flat_map(|schedule| &schedule.runs).filter_map(|run| run.task_id));
    let tasks = work::describe(&gateway, ledger.tasks.get_all(account, &ids).await?).await?;
    Frame::new(&person, PAGE).around(|frame| Schedules { frame, schedules, tasks, has_older })
}

#[derive(Deserialize)]
#[serde(tag = "wish", rename_all = "snake_case")]
pub enum Wish {
    Pause,
    Resume,
    Run,
}

pub async fn act(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<ScheduleId>,
    Form(wish): Form<Wish>,
) -> PageResult {
    let schedules = &gateway.ledger.schedules;
    match wish {
        Wish::Pause => {
            set(&gateway, &person, json!({ "schedule_id": id, "paused": true }), "It is paused.").await
        }
        Wish::Resume => {
            set(
                &gateway,
                &person,
                json!({ "schedule_id": id, "paused": false }),
                "It runs again at its next time.",
            )
            .await
        }
        Wish::Run => {
            schedules.run_now(&schedules.get(person.account_id, id).await.map_err(or_missing)?).await?;
            // So that the page has the run. If this fails, the run stays due.
            let _ = gateway.calls.start_due().await;
            Ok(done(PAGE, "It runs now, or else once its computer is back."))
        }
    }
}

pub async fn delete(
    State(gateway): State<Gateway>,
    person: SignedIn,
    Ids(id): Ids<ScheduleId>,
) -> PageResult {
    set(&gateway, &person, json!({ "schedule_id": id, "delete": true }), "It is deleted.").await
}

async fn set(gateway: &Gateway, person: &SignedIn, arguments: Value, words: &str) -> PageResult {
    let set = tools::arguments::<ScheduleSet>(arguments);
    tools::ask::<IgnoredAny>(gateway, person, set, tools::nothing()).await.map_err(or_missing)?;
    Ok(done(PAGE, words))
}
