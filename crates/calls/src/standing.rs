//! Puts a task's state into words for a person, as `advice` does for a model.

use longarm_ledger::tasks::Task;
use longarm_protocol::{
    Code, Error, Status, budget,
    tools::{AgentCreatePeer, Highlights, Refusal, SessionStart, Shortfall, Standing, Tone, Tool},
};

const CAUSE_WEIGHT: usize = 5_000;

/// `is_online` counts only for a task that has not ended.
pub fn of(task: &Task, highlights: &Highlights, is_online: bool) -> Standing {
    let standing = match task.status() {
        Status::NeedsApproval if !is_online => {
            new(Tone::Warn, "Needs approval", "is waiting for your approval").noting(
                "The computer is offline. Your answer counts only if it returns before the request runs out.",
            )
        }
        Status::NeedsApproval => new(Tone::Warn, "Needs approval", "is waiting for your approval"),
        Status::NeedsInput => new(Tone::Warn, "Has a question", "has a question for you"),
        Status::Queued if task.held_until.is_some() => new(Tone::Idle, "Scheduled", "is scheduled"),
        Status::Running if is_online && task.progress().waits_until.is_some() => {
            new(Tone::Warn, "Waiting for the limit", "waits for its usage limit to be lifted")
        }
        Status::Queued | Status::Running => under_way(task, is_online),
        Status::Completed => completed(task, highlights),
        Status::Failed => return failed(task),
        Status::Cancelled => new(Tone::Idle, "Cancelled", "was cancelled"),
        Status::Expired => new(Tone::Warn, "Never started", "waited too long and never started")
            .noting("It waited too long for its computer. Send it again if you still want it."),
        Status::Interrupted => new(Tone::Bad, "Interrupted", "was interrupted")
            .noting("It may have run in part. Look at its changes before you send it again."),
    };
    Standing { cause: task.error.as_deref().map(cause), ..standing }
}

/// The person stopped it themselves, so its end is no news to them.
pub fn was_denied(task: &Task) -> bool {
    refusal(task) == Some(Refusal::Denied)
}

fn refusal(task: &Task) -> Option<Refusal> {
    task.error.as_ref().filter(|error| error.code == Code::NotAllowed).and_then(|_| task.progress().refusal)
}

fn under_way(task: &Task, is_online: bool) -> Standing {
    match (task.cancel_requested, is_online, task.status() == Status::Running) {
        (true, true, _) => new(Tone::Idle, "Cancelling", "is being cancelled"),
        (true, false, _) => new(Tone::Warn, "Not stopped yet", "is being cancelled")
            .noting("The computer is offline, so this may still be running there. It is stopped when the computer connects."),
        (false, true, true) => new(Tone::Busy, "Running", "is running"),
        (false, true, false) => new(Tone::Idle, "Queued", "is queued"),
        (false, false, true) => new(Tone::Warn, "Computer offline", "is out of reach")
            .noting("This may still be running there. You see the rest when the computer connects."),
        (false, false, false) => new(Tone::Warn, "Computer offline", "is queued")
            .noting("This starts when the computer connects, unless it has waited too long by then."),
    }
}

fn completed(task: &Task, highlights: &Highlights) -> Standing {
    let unfinished = new(Tone::Warn, "Unfinished", "stopped before it had finished");
    let done = match highlights.shortfall {
        None if [AgentCreatePeer::NAME, SessionStart::NAME].contains(&task.tool.as_str()) => {
            new(Tone::Good, "Ready", "is ready for a message")
        }
        None => new(Tone::Good, "Completed", "has finished"),
        Some(Shortfall::StoppedEarly) => {
            let reason = task.details.as_ref().and_then(|details| details.get("stopped_early")?.as_str());
            unfinished.noting(budget::brief(reason.unwrap_or_default(), CAUSE_WEIGHT))
        }
        Some(Shortfall::CutOff) => unfinished.noting("The answer was cut off. Ask it to go on."),
        Some(Shortfall::Denied) => {
            new(Tone::Warn, "Partly denied", "has ended without a step that was denied")
                .noting("A step was not allowed, so check what is left undone.")
        }
        Some(Shortfall::HostsNotApproved) => new(Tone::Warn, "Hosts blocked", "was kept from some hosts")
            .noting("It was kept from hosts that you did not allow. To be asked again, run it again."),
        Some(Shortfall::NothingCommitted) => new(Tone::Idle, "Nothing to commit", "found nothing to commit"),
        Some(Shortfall::NothingToMerge) => new(Tone::Idle, "Nothing to merge", "found nothing to merge")
            .noting("Only commits are merged. Commit any other work first."),
        Some(Shortfall::PartlyUndone)
            if task.progress().changes.changed_files.is_none_or(|files| files.is_empty()) =>
        {
            new(Tone::Warn, "Not undone", "could undo nothing")
                .noting("It is undone already, has changed since, or was not kept.")
        }
        Some(Shortfall::NothingToUndo) => new(Tone::Idle, "Nothing to undo", "found nothing to undo"),
        Some(Shortfall::PartlyUndone) => new(Tone::Warn, "Partly undone", "could undo only a part")
            .noting("What has changed since, or was not kept, is left as it is."),
    };
    match highlights.exit_code.filter(|&code| code != 0) {
        Some(code) => Standing {
            tone: Tone::Bad,
            label: format!("Exit code {code}").into(),
            happened: format!("ended with exit code {code}").into(),
            ..done
        },
        None => done,
    }
}

fn failed(task: &Task) -> Standing {
    let error = task.error.as_deref();
    let failure = Standing { cause: error.map(cause), ..new(Tone::Bad, "Failed", "has failed") };
    match (refusal(task), error.map(|error| error.code)) {
        (Some(Refusal::Denied), _) => new(Tone::Idle, "Denied", "stopped where you denied it"),
        (Some(Refusal::Unanswered), _) => new(Tone::Warn, "Not approved in time", "got no approval in time")
            .noting("No answer reached the computer in time, which counts as a no. Send it again to be asked anew."),
        (_, Some(Code::AgentLimit)) => Standing {
            cause: failure.cause,
            ..new(Tone::Warn, "Limit reached", "has reached its usage limit")
                .noting("Have it go on once the limit is lifted, or give the work to another agent.")
        },
        (_, Some(Code::PeerClosed)) => Standing { cause: None, ..failure }.noting("This conversation was closed. Start a new task."),
        (_, Some(Code::PeerLost)) => failure.noting("The agent no longer has this conversation. Start a new task."),
        _ => failure,
    }
}

fn cause(error: &Error) -> String {
    in_plain_words(&budget::brief(&error.message, CAUSE_WEIGHT))
}

/// An error's mend is written for a model. This names what a person has in place of each tool.
pub fn in_plain_words(message: &str) -> String {
    const FOR_PEOPLE: [(&str, &str); 14] = [
        ("Call git_sync", "Press “Fetch and update”"),
        ("call git_sync", "press “Fetch and update”"),
        ("Publish with push", "Press “Commit and push”"),
        ("publish again", "commit again"),
        ("git_sync", "“Fetch and update”"),
        ("git_publish", "“Commit”"),
        ("git_merge", "“Merge”"),
        ("git_review", "“All changes”"),
        ("through shell_run or an agent", "by asking the agent"),
        ("with agent_send_peer", "with a message"),
        ("call agent_run_loop", "start a task"),
        ("pass discard: true", "close it and set the work aside"),
        ("Start a new peer", "Start a new task"),
        ("The user can", "You can"),
    ];
    // Later lines quote other programs.
    let (own, quoted) = message.split_at(message.find('\n').unwrap_or(message.len()));
    FOR_PEOPLE.iter().fold(own.to_owned(), |text, (tool, words)| text.replace(tool, words)) + quoted
}

fn new(tone: Tone, label: &'static str, happened: &'static str) -> Standing {
    Standing { tone, label: label.into(), happened: happened.into(), note: None, cause: None }
}
