//! The small process that is a program's parent, so that its tree ends even when the owner is killed.
//!
//! Its standard input is a socket to the owner. It receives the program's input there, and answers with two
//! big-endian integers: the error number of the start (0 for none), and at the end the wait status.
//! When the socket closes, it kills everything below itself.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, IsTerminal, Read, Write},
    os::{
        fd::AsFd,
        unix::{net::UnixStream, process::CommandExt},
    },
    process::Command,
    sync::atomic::{AtomicBool, Ordering},
};

use rustix::{
    io::Errno,
    process::{
        Pid, Signal, WaitOptions, getpid, ioctl_tiocsctty, kill_process, kill_process_group, setsid, wait,
    },
    stdio,
};

use super::{descendants, handover};

pub(crate) const FLAG: &str = "--keep-process-tree";

/// The one byte that an owner sends.
pub(super) const ASK_TO_END: u8 = b'T';

/// Set while the tree has been asked to end, and each process may take its own time.
static IN_GRACE: AtomicBool = AtomicBool::new(false);

pub(crate) fn run(program: OsString, args: impl Iterator<Item = OsString>) -> io::Result<i32> {
    let mut lifeline = UnixStream::from(stdio::stdin().try_clone_to_owned()?);
    let leader = match start(Command::new(program).args(args), &lifeline) {
        Ok(leader) => leader,
        Err(error) => {
            lifeline.write_all(&error.raw_os_error().unwrap_or(libc::EINVAL).to_be_bytes())?;
            return Ok(0);
        }
    };
    let status = supervise(leader, &lifeline);
    kill_what_is_left(leader);
    // An owner that has gone needs no status.
    let _ = lifeline.write_all(&status?.to_be_bytes());
    Ok(0)
}

#[expect(unsafe_code, reason = "signal handlers and `pre_exec` have no safe interface")]
fn start(command: &mut Command, lifeline: &UnixStream) -> io::Result<Pid> {
    // Signals for the owner's group or name must not end us before the tree. A handler, unlike
    // ignoring them, is not inherited by the program.
    extern "C" fn carry_on(_: libc::c_int) {}
    setsid()?;
    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(signal, carry_on as *const () as libc::sighandler_t) };
    }
    #[cfg(target_os = "linux")]
    {
        rustix::thread::set_name(c"longarm-keeper")?;
        // Orphans become our children instead of init's, so none can get away.
        rustix::process::set_child_subreaper(Some(getpid()))?;
    }

    let input = handover::receive(lifeline)?;
    let has_terminal = input.as_fd().is_terminal();
    let detach = move || {
        setsid()?;
        if has_terminal {
            ioctl_tiocsctty(stdio::stdin())?;
        }
        #[cfg(target_os = "linux")]
        rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
        Ok(())
    };
    // SAFETY: `detach` only makes system calls.
    let child = unsafe { command.pre_exec(detach) }.stdin(input).spawn();
    // The command holds the program's input open until this replaces it.
    command.stdin(std::process::Stdio::null());
    Ok(Pid::from_child(&child?))
}

/// Waits for the program, and returns its wait status.
fn supervise(leader: Pid, mut lifeline: &UnixStream) -> io::Result<i32> {
    let nowhere = File::options().write(true).open("/dev/null")?;
    stdio::dup2_stdout(&nowhere)?;
    stdio::dup2_stderr(&nowhere)?;
    lifeline.write_all(&0_i32.to_be_bytes())?;
    let orders = lifeline.try_clone()?;
    std::thread::Builder::new().spawn(move || obey(orders))?;

    let mut outcome = None;
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((child, status))) if child == leader => outcome = Some(status.as_raw()),
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return outcome.ok_or(error.into()),
        }
        if let Some(status) = outcome.filter(|_| !IN_GRACE.load(Ordering::SeqCst)) {
            return Ok(status);
        }
    }
}

fn obey(mut orders: UnixStream) {
    while orders.read_exact(&mut [0]).is_ok() {
        IN_GRACE.store(true, Ordering::SeqCst);
        signal_all(Signal::TERM);
    }
    IN_GRACE.store(false, Ordering::SeqCst);
    signal_all(Signal::KILL);
}

fn kill_what_is_left(leader: Pid) {
    // Where orphans do not come to us, the group is all that still ties them to the program.
    if cfg!(not(target_os = "linux")) {
        let _ = kill_process_group(leader, Signal::KILL);
    }
    while let Ok(reaped) = wait(WaitOptions::NOHANG) {
        if reaped.is_none() {
            // What refuses the signal runs as another user, and waiting for it could take for ever.
            if signal_all(Signal::KILL) == 0 {
                return;
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}

/// Returns how many processes took the signal.
fn signal_all(signal: Signal) -> usize {
    descendants::of(getpid()).into_iter().filter(|&process| kill_process(process, signal).is_ok()).count()
}
