//! Compares what the clients were told with what the work recorded on the devices.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::history::{Harm, History, Told};

const DUPLICATE: &str = "duplicates";
const LOST: &str = "lost";
const FALSE_STATUS: &str = "false statuses";
const OUT_OF_ORDER: &str = "out of order";
const ORPHAN: &str = "orphans";
const KINDS: [&str; 5] = [DUPLICATE, LOST, FALSE_STATUS, OUT_OF_ORDER, ORPHAN];

/// The lines of its device's record on which one task started and ended.
#[derive(Default)]
struct Ran {
    starts: Vec<usize>,
    ends: Vec<usize>,
}

/// Prints the counts and the first violations, and returns how many there are.
pub fn check(history: &History, records: &[String], orphans: &[String]) -> usize {
    let mut ran: HashMap<&str, Ran> = HashMap::new();
    for (line, entry) in records.iter().flat_map(|record| record.lines().enumerate()) {
        match entry.split_once(' ') {
            Some(("start", key)) => ran.entry(key).or_default().starts.push(line),
            Some(("end", key)) => ran.entry(key).or_default().ends.push(line),
            _ => panic!("a record has the line {entry:?}"),
        }
    }
    let (told, never) = (history.told.borrow(), Ran::default());
    let mut violations: Vec<(&str, String)> =
        orphans.iter().map(|process| (ORPHAN, process.clone())).collect();
    let (mut statuses, mut latest_line) = (BTreeMap::<&str, usize>::new(), HashMap::new());
    for task in told.iter() {
        let (ran, last) =
            (ran.get(task.key.as_str()).unwrap_or(&never), task.answers.last().expect("it was acknowledged"));
        *statuses.entry(last["status"].as_str().unwrap_or_default()).or_default() += 1;
        let mut broken = judge(history, task, ran, last).err();
        // A turn starts after every earlier turn of its peer has started and, if it ever does, ended.
        if let (Some(peer), Some(&start)) = (&task.peer, ran.starts.first())
            && latest_line
                .insert(peer, ran.ends.last().copied().unwrap_or(start))
                .is_some_and(|latest| latest > start)
        {
            broken.get_or_insert((OUT_OF_ORDER, "it started before an earlier turn of its peer was over"));
        }
        violations.extend(
            broken.map(|(kind, why)| (kind, format!("{}: {why}: {:.700}", task.key, last.to_string()))),
        );
    }
    for (key, answer) in history.refused.borrow().iter() {
        let why = if ran.contains_key(key.as_str()) {
            "it was refused, and ran"
        } else {
            "a sound call was refused"
        };
        violations.push((FALSE_STATUS, format!("{key}: {why}: {answer}")));
    }

    println!("tasks: {} {statuses:?}", told.len());
    let count = |kind| violations.iter().filter(|(other, _)| *other == kind).count();
    println!("{}", KINDS.map(|kind| format!("{} {kind}", count(kind))).join(", "));
    violations.iter().take(8).for_each(|(kind, what)| println!("  {kind}: {what}"));
    violations.len()
}

fn judge(
    history: &History,
    task: &Told,
    ran: &Ran,
    last: &Value,
) -> Result<(), (&'static str, &'static str)> {
    let require = |holds: bool, kind, why| if holds { Ok(()) } else { Err((kind, why)) };
    let output = |answer: &Value| answer["output"].as_str().unwrap_or_default().to_owned();
    let harmed = |kinds: &[Harm]| history.was_harmed(task.device, kinds, &task.life);
    let (started, whole) = (!ran.starts.is_empty(), output(last));

    require(ran.starts.len() <= 1, DUPLICATE, "it started more than once")?;
    require(
        task.answers.iter().all(|answer| answer["task_id"] == last["task_id"]),
        DUPLICATE,
        "one token gave two tasks",
    )?;
    require(
        task.answers.iter().all(|answer| whole.starts_with(&output(answer))),
        LOST,
        "output that was shown is gone",
    )?;
    let was_final =
        |answer: &&Value| !matches!(answer["status"].as_str(), Some("queued" | "running" | "needs_approval"));
    require(
        task.answers.iter().filter(was_final).all(|answer| answer["status"] == last["status"]),
        FALSE_STATUS,
        "its final status changed",
    )?;
    match (last["status"].as_str(), last["error"]["code"].as_str()) {
        (Some("completed"), _) => {
            require(started && ran.ends.len() == 1, FALSE_STATUS, "it did not run to its end")?;
            require(whole == task.expected, LOST, "its output is not whole")
        }
        (Some("expired"), _) => require(!started, FALSE_STATUS, "it ran"),
        (Some("cancelled"), _) => {
            require(task.cancel_asked, FALSE_STATUS, "nobody cancelled it")?;
            require(!started || last["started"] == true, FALSE_STATUS, "it ran")
        }
        (Some("interrupted"), _) => require(
            harmed(&[Harm::Daemon, Harm::Journal]),
            FALSE_STATUS,
            "neither its daemon nor its journal failed",
        ),
        (Some("failed"), Some("agent_failed")) => {
            require(harmed(&[Harm::Agent]), FALSE_STATUS, "no agent was killed")
        }
        (Some("failed"), Some("peer_lost")) => require(!started, FALSE_STATUS, "it ran"),
        (Some("failed"), _) => Err((FALSE_STATUS, "nothing explains its failure")),
        _ => Err((LOST, "it never ended")),
    }
}
