//! A pseudo-terminal for interactive commands.

use std::{io, os::fd::OwnedFd};

use rustix::{
    fs::{Mode, OFlags},
    pty::{self, OpenptFlags},
    termios::{self, InputModes, LocalModes, OptionalActions, OutputModes, Winsize},
};
use tokio::net::unix::pipe;

use crate::process::{Reader, Writer};

/// A terminal that edits lines silently drops what goes past this many bytes in one.
const LONGEST_LINE: usize = if cfg!(target_os = "linux") { 4095 } else { 1023 };

/// Our end of a terminal.
pub(crate) struct Terminal(OwnedFd);

impl Terminal {
    /// Also returns the program's end.
    pub fn open() -> io::Result<(Self, OwnedFd)> {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY;
        #[cfg(target_os = "linux")]
        let flags = flags | OpenptFlags::CLOEXEC;
        let ours = pty::openpt(flags)?;
        rustix::io::fcntl_setfd(&ours, rustix::io::FdFlags::CLOEXEC)?;
        pty::grantpt(&ours)?;
        pty::unlockpt(&ours)?;
        let name = pty::ptsname(&ours, Vec::new())?;
        let theirs = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty())?;

        termios::tcsetwinsize(&theirs, Winsize { ws_row: 50, ws_col: 160, ws_xpixel: 0, ws_ypixel: 0 })?;
        let mut modes = termios::tcgetattr(&theirs)?;
        // The output is read as text, where a carriage return before each line feed is noise.
        modes.output_modes.remove(OutputModes::ONLCR);
        modes.input_modes.insert(InputModes::IUTF8);
        termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
        rustix::io::ioctl_fionbio(&ours, true)?;
        Ok((Self(ours), theirs))
    }

    pub fn screen(&self) -> io::Result<Reader> {
        Ok(Box::new(pipe::Receiver::from_owned_fd_unchecked(self.0.try_clone()?)?))
    }

    pub fn keyboard(&self) -> io::Result<Writer> {
        Ok(Box::new(pipe::Sender::from_owned_fd_unchecked(self.0.try_clone()?)?))
    }

    /// Refuses text that would not arrive whole.
    pub fn check_fits(&self, text: &str) -> io::Result<()> {
        let too_long = text.split(['\n', '\r']).any(|line| line.len() > LONGEST_LINE);
        if too_long && termios::tcgetattr(&self.0)?.local_modes.contains(LocalModes::ICANON) {
            let message = format!("a terminal takes at most {LONGEST_LINE} bytes in a line");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        Ok(())
    }
}
