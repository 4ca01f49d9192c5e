//! The small process that is a program's parent, so that its tree ends even when the owner is killed.
//!
//! Its standard input is a socket to the owner, which sends an [`Order`]. It answers with a byte before it acts, and
//! then with two big-endian integers: the error number of the start (0 for none), and at the end the wait status.
//! When the socket closes, it kills everything below itself.
//!
//! Starting a keeper costs more than a short command does, so one whose tree has gone waits a while for another order.

use std::{
    io::{self, IsTerminal},
    os::unix::{net, process::CommandExt},
    process::Command,
    time::Duration,
};

use rustix::{
    process::{
        Pid, Signal, WaitOptions, getpid, ioctl_tiocsctty, kill_process, kill_process_group, setsid, wait,
    },
    stdio,
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    signal::unix::{self, SignalKind, signal},
    time::timeout,
};

use super::{descendants, order::Order};

pub(crate) const FLAG: &str = "--keep-process-tree";

/// The one byte that an owner sends while a tree runs.
pub(super) const ASK_TO_END: u8 = b'T';

const TAKEN: u8 = b'K';

pub(crate) const IDLE_LIFE: Duration = Duration::from_secs(10);

pub(crate) fn run(idle_life: Duration) -> io::Result<i32> {
    setsid()?;
    #[cfg(target_os = "linux")]
    {
        rustix::thread::set_name(c"longarm-keeper")?;
        // Orphans become our children instead of init's, so none can get away.
        rustix::process::set_child_subreaper(Some(getpid()))?;
    }
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(idle_life))?;
    Ok(0)
}

async fn serve(idle_life: Duration) -> io::Result<()> {
    // Signals for the owner's group or name must not end us before the tree. A handler, unlike
    // ignoring them, is not inherited by the program.
    for kind in [SignalKind::hangup(), SignalKind::interrupt(), SignalKind::quit(), SignalKind::terminate()] {
        drop(signal(kind)?);
    }
    let mut exits = signal(SignalKind::child())?;
    let owner = net::UnixStream::from(stdio::stdin().try_clone_to_owned()?);
    owner.set_nonblocking(true)?;
    let mut owner = UnixStream::from_std(owner)?;

    while let Ok(order) = timeout(idle_life, Order::receive(&mut owner)).await {
        let order = order?;
        owner.write_u8(TAKEN).await?;
        let leader = match start(order) {
            Ok(leader) => leader,
            Err(error) => return owner.write_i32(error.raw_os_error().unwrap_or(libc::EINVAL)).await,
        };
        // An owner that has gone is noticed by the next read.
        let _ = owner.write_i32(0).await;
        let status = supervise(leader, &mut owner, &mut exits).await;
        let is_empty = kill_what_is_left(leader);
        owner.write_i32(status).await?;
        if !is_empty {
            break;
        }
    }
    Ok(())
}

#[expect(unsafe_code, reason = "`pre_exec` has no safe interface")]
fn start(order: Order) -> io::Result<Pid> {
    let (launch, [stdin, stdout, stderr]) = (order.launch(), order.streams);
    let has_terminal = stdin.is_terminal();
    let mut command = Command::new(&launch.program);
    command.args(&launch.args).env_clear().envs(&launch.env).current_dir(&launch.cwd);
    let detach = move || {
        setsid()?;
        if has_terminal {
            ioctl_tiocsctty(stdio::stdin())?;
        }
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        Ok(())
    };
    // SAFETY: a keeper has one thread, so its fork finds no lock held.
    let child = unsafe { command.pre_exec(detach) }.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?;
    Ok(Pid::from_child(&child))
}

/// Waits for the program, and returns its wait status. Once asked to end, each process may take its own time.
async fn supervise(leader: Pid, owner: &mut UnixStream, exits: &mut unix::Signal) -> i32 {
    let (mut outcome, mut in_grace, mut has_owner) = (None, false, true);
    loop {
        tokio::select! {
            _ = exits.recv() => {}
            asked = owner.read_u8(), if has_owner => {
                (in_grace, has_owner) = (asked.is_ok(), asked.is_ok());
                signal_all(if in_grace { Signal::TERM } else { Signal::KILL });
            }
        }
        let any_left = reap(|child, status| outcome = outcome.or((child == leader).then_some(status)));
        if let Some(status) = outcome.filter(|_| !(in_grace && any_left)) {
            return status;
        }
    }
}

/// Gives `ended` each child that has ended, with its wait status. Returns whether any is left.
fn reap(mut ended: impl FnMut(Pid, i32)) -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((child, status))) => ended(child, status.as_raw()),
            other => return other.is_ok(),
        }
    }
}

/// Returns whether all is gone.
fn kill_what_is_left(leader: Pid) -> bool {
    // Where orphans do not come to us, the group is all that still ties them to the program.
    if cfg!(not(target_os = "linux")) {
        let _ = kill_process_group(leader, Signal::KILL);
    }
    while reap(|_, _| ()) {
        // What refuses the signal runs as another user, and waiting for it could take for ever.
        if signal_all(Signal::KILL) == 0 {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

/// Returns how many processes took the signal.
fn signal_all(signal: Signal) -> usize {
    // The first process of a sandbox reaches all the others in one step, however fast they multiply.
    if getpid().is_init() {
        return kill_process_group(Pid::INIT, signal).is_ok().into();
    }
    descendants::of(getpid()).into_iter().filter(|&process| kill_process(process, signal).is_ok()).count()
}
