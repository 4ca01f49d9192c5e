//! The faults. They are spread over the work, and those on different targets overlap.

use std::{
    collections::BTreeMap,
    fs,
    time::{Duration, Instant},
};

use futures_util::{StreamExt, stream};
use longarm_testkit::harness::{Home, Signal, until};
use rand::{RngExt, rngs::StdRng, seq::SliceRandom};
use tokio::time::sleep;

use super::{
    Progress,
    cluster::{Cluster, Computer, read_settings},
    history::{Harm, History},
};
use crate::processes;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    KillGateway,
    RestartGateway,
    KillPostgres,
    LoseCommitAck,
    KillNats,
    KillDaemon,
    KillAgent,
    CutLink,
    StallLink,
    HalfOpenLink,
    Freeze,
    SkewClock,
    FillDisk,
    DeleteJournal,
    ConnectTwice,
}

/// One deck of faults. Those that stop all work for a second or more come up less often.
const DECK: [(Fault, usize); 15] = [
    (Fault::KillGateway, 2),
    (Fault::RestartGateway, 1),
    (Fault::KillPostgres, 1),
    (Fault::LoseCommitAck, 2),
    (Fault::KillNats, 1),
    (Fault::KillDaemon, 3),
    (Fault::KillAgent, 3),
    (Fault::CutLink, 4),
    (Fault::StallLink, 3),
    (Fault::HalfOpenLink, 3),
    (Fault::Freeze, 2),
    (Fault::SkewClock, 2),
    (Fault::FillDisk, 1),
    (Fault::DeleteJournal, 1),
    (Fault::ConnectTwice, 1),
];

const AT_ONCE: usize = 4;

/// Longer than a task may wait.
const LONG_OUTAGE: Duration = Duration::from_secs(9);

/// Returns how many of each kind were done.
pub async fn run(
    cluster: &Cluster,
    history: &History,
    progress: &Progress,
    count: usize,
    mut random: StdRng,
) -> BTreeMap<Fault, usize> {
    let (mut plan, mut counts) = (Vec::new(), BTreeMap::new());
    while plan.len() < count {
        let applies = |&(fault, _): &(Fault, usize)| fault != Fault::KillNats || cluster.nats.is_some();
        let mut deck: Vec<_> =
            DECK.into_iter().filter(applies).flat_map(|(fault, times)| vec![fault; times]).collect();
        deck.shuffle(&mut random);
        for fault in deck.into_iter().take(count - plan.len()) {
            let lasts = if random.random_ratio(1, 40) {
                LONG_OUTAGE
            } else {
                Duration::from_millis(random.random_range(20..900))
            };
            plan.push((fault, random.random::<u32>() as usize, lasts));
            *counts.entry(fault).or_default() += 1;
        }
    }
    let faults = stream::iter(plan.into_iter().enumerate()).for_each_concurrent(
        AT_ONCE,
        async |(index, (fault, pick, lasts))| {
            // If the work has stuck, the faults go on without it, and the checker says why.
            let waiting = Instant::now();
            while progress.tasks.get() < progress.wanted_tasks * index / count
                && waiting.elapsed() < Duration::from_secs(20)
            {
                sleep(Duration::from_millis(5)).await;
            }
            inflict(cluster, history, fault, pick, lasts).await;
        },
    );
    faults.await;
    progress.faults_done.set(true);
    counts
}

async fn inflict(cluster: &Cluster, history: &History, fault: Fault, pick: usize, lasts: Duration) {
    let gateway = &cluster.gateways[pick / 16 % cluster.gateways.len()];
    let briefly = || sleep(lasts.min(Duration::from_millis(300)));
    match (fault, &cluster.nats) {
        (Fault::KillGateway | Fault::RestartGateway, _) => {
            let mut gateway = gateway.lock().await;
            gateway.process.signal_if_running(if fault == Fault::KillGateway {
                Signal::KILL
            } else {
                Signal::TERM
            });
            gateway.process.exit().await;
            briefly().await;
            // It does not start while PostgreSQL or NATS is down. A supervisor would try again too.
            while !gateway.try_start_again().await {}
        }
        (Fault::KillPostgres, _) => {
            // It is started again by its supervisor.
            processes::all()
                .iter()
                .filter(|process| process.name == "postgres")
                .for_each(|process| processes::kill(process.id));
            briefly().await;
        }
        (Fault::LoseCommitAck, _) => {
            cluster.database_link.lose_answers();
            briefly().await;
            cluster.database_link.cut();
        }
        (Fault::KillNats, Some(nats)) => nats.lock().await.crash_for(lasts).await,
        _ => {
            let index = pick % cluster.computers.len();
            let computer = &cluster.computers[index];
            computer
                .link
                .redirect(cluster.clients[pick / 16 % cluster.clients.len()].url.trim_end_matches("/mcp"));
            if let Some((harm, since)) = inflict_on(computer, fault, pick / 64, lasts).await {
                history.harms.borrow_mut().push((index, harm, since..Instant::now()));
            }
        }
    }
}

/// Returns what the fault may excuse, and since when.
async fn inflict_on(
    computer: &Computer,
    fault: Fault,
    pick: usize,
    lasts: Duration,
) -> Option<(Harm, Instant)> {
    let mut device = computer.device.lock().await;
    let (since, link) = (Instant::now(), &computer.link);
    match fault {
        Fault::KillDaemon | Fault::DeleteJournal => {
            device.kill().await;
            if fault == Fault::DeleteJournal {
                ["journal.db", "journal.db-wal"]
                    .iter()
                    .for_each(|file| drop(fs::remove_file(computer.disk.join(file))));
            }
            sleep(lasts).await;
            if fault == Fault::KillDaemon {
                device.start();
                return Some((Harm::Daemon, since));
            }
            relink(computer, || device.start()).await;
            return Some((Harm::Journal, since));
        }
        Fault::KillAgent => {
            let mut agents = processes::trees(&[device.daemon().id()]);
            agents.retain(|process| process.name == "scripted-agent");
            agents.iter().cycle().nth(pick % 64).inspect(|agent| processes::kill(agent.id));
            sleep(Duration::from_millis(50)).await;
            return Some((Harm::Agent, since));
        }
        Fault::ConnectTwice => {
            let twin = Home::default();
            let folder = twin.state().join("device");
            fs::create_dir_all(&folder).unwrap();
            read_settings(&computer.disk)
                .unwrap()
                .iter()
                .for_each(|(name, content)| fs::write(folder.join(name), content).unwrap());
            let mut process = twin.spawn(&[&["device", "run"], &device.flags[..]].concat());
            sleep(lasts + Duration::from_millis(200)).await;
            process.kill().await;
            relink(computer, || link.cut()).await;
            return Some((Harm::Journal, since));
        }
        Fault::CutLink => link.cut(),
        Fault::StallLink => {
            link.stall();
            sleep(lasts).await;
            link.resume();
        }
        Fault::HalfOpenLink => {
            link.leave_half_open();
            sleep(lasts).await;
            // Now and then the heartbeats must find it themselves.
            if !pick.is_multiple_of(16) {
                link.cut();
            }
        }
        Fault::Freeze => {
            device.daemon().signal(Signal::STOP);
            sleep(lasts).await;
            device.daemon().signal(Signal::CONT);
        }
        Fault::SkewClock => {
            let next = computer.clock.with_extension("next");
            fs::write(&next, ["+0", "+3h", "-3h", "+40", "-400d"][pick % 5])
                .and_then(|()| fs::rename(&next, &computer.clock))
                .unwrap();
        }
        Fault::FillDisk => {
            let filler = computer.disk.join("filler");
            let _ = fs::write(&filler, vec![0; 48 << 20]);
            sleep(lasts).await;
            fs::remove_file(filler).unwrap();
        }
        _ => unreachable!("{fault:?} is not a device's"),
    }
    None
}

/// Does `cause`, and waits for the daemon's next link. Until then the gateway may still send to a journal that is gone.
async fn relink(computer: &Computer, cause: impl FnOnce()) {
    let state = computer.disk.join("link.txt");
    let _ = fs::remove_file(&state);
    cause();
    until("the daemon is linked again", async || {
        fs::read_to_string(&state).is_ok_and(|state| state == "connected")
    })
    .await;
}
