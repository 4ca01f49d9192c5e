//! `schedule_set` and `schedule_list`.

use chrono::Utc;
use longarm_ledger::schedules::{Pause, Schedule};
use longarm_protocol::{
    Code, DeviceId, Error, Fields, GrantId, Result, ScheduleId, budget, refuse,
    tools::{ScheduleList, ScheduleListing, ScheduleSet, SetSchedule, arguments, schema::Kind},
};
use longarm_store::Json;

use crate::{
    call::{Call, Host, Reached},
    catalogue::{Entry, catalogue},
    dispatch,
    handlers::Handle,
    paging::{PAGE_ROWS, page},
    schedule_view,
    timetable::Timetable,
};

const MAX_ARGUMENT_BYTES: usize = 32 << 10;

impl Handle for ScheduleList {
    async fn handle(self, call: &Call<'_>) -> Result<ScheduleListing> {
        let before = budget::parse_cursor(self.cursor.as_deref())?;
        let found =
            call.ledger.schedules.list(call.account(), &call.visible_tools(), before, PAGE_ROWS).await?;
        let listed = schedule_view::list(call.ledger, call.account(), &found).await?;
        let (schedules, paging) = page(listed.into_iter().map(|it| (it.schedule_id, it)), budget::PAGE);
        Ok(ScheduleListing { schedules, paging })
    }
}

impl Handle for ScheduleSet {
    async fn handle(self, call: &Call<'_>) -> Result<SetSchedule> {
        let (schedules, lacks_zone) =
            (&call.ledger.schedules, self.schedule_id.is_none() && self.time_zone.is_none());
        let id = match self.schedule_id {
            None if self.delete => refuse!(InvalidArgument, "delete needs a schedule_id from schedule_list."),
            None => schedules.add(&new(call, self).await?, call.services.limits.max_schedules).await?,
            Some(schedule_id) => {
                let schedule = schedules.get(call.account(), schedule_id).await?;
                entry_of(&schedule.tool)?.check_scopes(Some(&schedule.arguments), call.caller.scopes)?;
                if self.delete {
                    schedules.delete(&schedule).await?;
                    let next = match schedule.open_task {
                        Some(_) => {
                            "It is deleted. Its last run goes on; task_status lists that, and task_cancel stops it."
                        }
                        None => "It is deleted.",
                    };
                    return Ok(SetSchedule::Deleted { schedule_id, deleted: true, next });
                }
                change(call, schedule, self).await.map(|()| schedule_id)?
            }
        };
        let schedule = schedules.get(call.account(), id).await?;
        let next = match schedule.pause {
            Some(_) => "It is paused. Pass its schedule_id and paused: false to resume it.",
            None if lacks_zone => {
                "These times are in UTC. Unless the user meant that, pass schedule_id and their time_zone."
            }
            None => {
                "Tell the user next_runs, so that they can check them. They are notified as each run ends."
            }
        };
        let next_runs = schedule_view::next_runs(&schedule);
        let schedule =
            Box::new(schedule_view::list(call.ledger, call.account(), &[schedule]).await?.remove(0));
        Ok(SetSchedule::Set { schedule, next_runs, next })
    }
}

async fn new(call: &Call<'_>, set: ScheduleSet) -> Result<Schedule> {
    let (Some(cron), Some(tool)) = (set.cron, set.tool) else {
        refuse!(
            InvalidArgument,
            "A new schedule needs cron, time_zone, tool and arguments. To change one, pass its schedule_id."
        );
    };
    let (arguments, device_id) = try_out(call, &tool, set.arguments.unwrap_or_default()).await?;
    let mut schedule = Schedule {
        id: ScheduleId::generate(),
        account_id: call.account(),
        grant_id: grant_of(call)?,
        scopes: call.caller.scopes,
        conversation: call.host.conversation.clone().map(Json),
        device_id,
        name: set.name.map(Json),
        cron,
        time_zone: set.time_zone.unwrap_or("UTC".into()),
        tool,
        arguments: Json(arguments),
        pause: (set.paused == Some(true)).then_some(Pause::Asked),
        next_run: None,
        check_at: None,
        open_task: None,
        failures: 0,
    };
    start(&mut schedule).map(|()| schedule)
}

async fn change(call: &Call<'_>, mut schedule: Schedule, set: ScheduleSet) -> Result<()> {
    let before = (schedule.cron.clone(), schedule.time_zone.clone(), schedule.pause.is_some());
    schedule.name = set.name.map(Json).or(schedule.name);
    // Whoever changes what it does answers for it from now on, so that revoking them ends it.
    if set.tool.is_some() || set.arguments.is_some() || set.cron.is_some() {
        schedule.tool = set.tool.unwrap_or(schedule.tool);
        (schedule.arguments.0, schedule.device_id) =
            try_out(call, &schedule.tool, set.arguments.unwrap_or(schedule.arguments.0)).await?;
        (schedule.grant_id, schedule.scopes) = (grant_of(call)?, call.caller.scopes);
        schedule.conversation = call.host.conversation.clone().map(Json);
    }
    schedule.cron = set.cron.unwrap_or(schedule.cron);
    schedule.time_zone = set.time_zone.unwrap_or(schedule.time_zone);
    if let Some(paused) = set.paused {
        schedule.pause = paused.then(|| schedule.pause.unwrap_or(Pause::Asked));
    }
    start(&mut schedule)?;
    let restarts = before != (schedule.cron.clone(), schedule.time_zone.clone(), schedule.pause.is_some());
    call.ledger.schedules.change(&schedule, restarts).await
}

/// Gives it its first time from now on.
fn start(schedule: &mut Schedule) -> Result<()> {
    let timetable = Timetable::of(schedule)?;
    let Some(first) = timetable.after(Utc::now()).next() else {
        refuse!(InvalidArgument, "cron names no time that is still to come. Check its day and month.");
    };
    schedule.time_zone = timetable.zone.name().into();
    schedule.next_run = schedule.pause.is_none().then_some(first);
    Ok(())
}

/// Refuses a call that would be refused now. Gives its arguments in their usual form, and its device.
async fn try_out(call: &Call<'_>, tool: &str, arguments: Fields) -> Result<(Fields, DeviceId)> {
    let entry = entry_of(tool)?;
    let inner =
        |error: Error| Error { message: format!("In arguments for {tool}: {}", error.message), ..error };
    let arguments = arguments::normalise(&entry.parameters, arguments, MAX_ARGUMENT_BYTES).map_err(inner);
    entry.check_scopes(arguments.as_ref().ok(), call.caller.scopes)?;
    let mut arguments = arguments?;
    // Each run has its own.
    arguments.retain(|name, _| !["retry_token", "wait_seconds"].contains(&name.as_str()));
    let mut files = entry
        .parameters
        .iter()
        .filter(|it| matches!(it.kind, Kind::File | Kind::Files))
        .map(|it| it.name.as_str());
    let is_used = |name: &&str| {
        arguments.get(*name).is_some_and(|value| value.as_array().is_none_or(|list| !list.is_empty()))
    };
    if let Some(name) = files.find(is_used).or(Some("start_at").filter(is_used)) {
        refuse!(InvalidArgument, "A schedule cannot repeat {name}. Leave it out of arguments.");
    }
    if serde_json::to_vec(&arguments).map_or(0, |json| json.len()) > MAX_ARGUMENT_BYTES {
        refuse!(
            TooLarge,
            "arguments is over the limit of {MAX_ARGUMENT_BYTES} bytes. Put the long part in a file."
        );
    }
    let (host, reached) = (
        Host { conversation: call.host.conversation.clone(), is_schedule: true, ..Host::default() },
        Reached::default(),
    );
    let trial = Call::new(call.services, call.caller, host, &reached, &arguments)?;
    let planner = dispatch::planner(entry).expect("the entry was chosen for it");
    let mut plan = planner(&trial, arguments.clone()).await.map_err(inner)?;
    plan.take_obstacle().map_or(Ok(()), |error| Err(inner(error)))?;
    trial.session().await?;
    // Another computer may be paired by then.
    arguments.remove("device_name");
    arguments.insert("device_id".into(), plan.device.id.to_string().into());
    Ok((arguments, plan.device.id))
}

fn entry_of(tool: &str) -> Result<&'static Entry> {
    catalogue().get(tool).filter(|entry| dispatch::planner(entry).is_some()).ok_or_else(|| {
        Code::InvalidArgument
            .because("tool must be one that starts a task, such as agent_run_loop, agent_send or shell_run.")
    })
}

fn grant_of(call: &Call<'_>) -> Result<GrantId> {
    call.caller
        .grant_id
        .ok_or_else(|| Code::NotAllowed.because("Only an app or a token can say what a schedule does."))
}
