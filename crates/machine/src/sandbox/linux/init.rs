//! The first process inside a sandbox. When it exits, the system kills all the others.
//!
//! It sends the daemon a listening socket for each port, and reads one line: empty to go ahead, or the
//! reason not to. Once the program runs it sends a byte, and waits for one back, so that the daemon never takes
//! a quick end for a failed start. It exits when the program does, or when the daemon hangs up.

use std::{
    ffi::OsString,
    io::{self, BufRead, BufReader, IsTerminal, Read, Write},
    net::TcpListener,
    os::{
        fd::AsFd,
        unix::{
            net::UnixStream,
            process::{CommandExt, ExitStatusExt},
        },
    },
    process::{Command, ExitStatus},
};

use rustix::{
    io::Errno,
    process::{Pid, WaitOptions, getpid, setpgid, wait},
};

use super::inside;
use crate::process::{exit_code, handover};

pub(crate) const FLAG: &str = "--sandbox-init";

pub(crate) fn run(ports: OsString, mut args: impl Iterator<Item = OsString>) -> io::Result<i32> {
    let daemon = UnixStream::connect(inside::SOCKET)?;
    for port in ports.to_string_lossy().split(',') {
        handover::send(&daemon, &[TcpListener::bind(format!("127.0.0.1:{port}"))?.as_fd()])?;
    }
    let (mut daemon, mut verdict) = (BufReader::new(daemon), String::new());
    daemon.read_line(&mut verdict)?;
    if verdict != "\n" {
        return Err(io::Error::other(verdict.trim()));
    }

    // The folder that we are in may lie under one of the new mounts, and so escape those.
    std::env::set_current_dir(std::env::current_dir()?)?;

    let program = args.next().unwrap_or_default();
    let leader = in_foreground(Command::new(&program).args(args))
        .spawn()
        .map(|child| Pid::from_child(&child))
        .map_err(|error| io::Error::other(format!("cannot start {}: {error}", program.display())))?;
    daemon.get_mut().write_all(&[0])?;
    daemon.read_exact(&mut [0])?;
    std::thread::Builder::new().spawn(move || {
        let _ = daemon.read(&mut [0]);
        std::process::exit(exit_code(ExitStatus::from_raw(libc::SIGKILL)))
    })?;
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((child, status))) if child == leader => {
                return Ok(exit_code(ExitStatus::from_raw(status.as_raw())));
            }
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

/// Gives the program a group of its own, so that Ctrl-C and `kill 0` reach it and not bubblewrap.
#[expect(unsafe_code, reason = "`pre_exec` has no safe interface")]
fn in_foreground(command: &mut Command) -> &mut Command {
    if !io::stdin().is_terminal() {
        return command.process_group(0);
    }
    let take_terminal = || {
        setpgid(None, None)?;
        // SAFETY: no handler is installed. Taking the terminal from the background raises this signal.
        unsafe { libc::signal(libc::SIGTTOU, libc::SIG_IGN) };
        rustix::termios::tcsetpgrp(rustix::stdio::stdin(), getpid())?;
        // SAFETY: as above.
        unsafe { libc::signal(libc::SIGTTOU, libc::SIG_DFL) };
        Ok(())
    };
    // SAFETY: `take_terminal` only makes system calls.
    unsafe { command.pre_exec(take_terminal) }
}
