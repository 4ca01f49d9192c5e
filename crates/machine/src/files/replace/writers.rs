//! Learns whether other programs have a file open for writing, and makes new ones wait. Only Linux can: by a lease.

use std::{fs::File, thread, time::Duration};

/// A program that only adds a line is done at once, and its next line may follow soon. So the pauses start short,
/// and double until they add up to a quarter of a second.
const FIRST_PAUSE: Duration = Duration::from_micros(16);
const PAUSES: u32 = 14;

pub(super) enum Writers<'a> {
    /// There are none, and one that opens the file waits until this is dropped.
    KeptOut(Lease<'a>),
    /// One keeps the file open.
    Present,
    /// The system does not say, or not to this user.
    Unknown,
}

impl<'a> Writers<'a> {
    /// Waits a moment for those that are at work. `file` is open for reading only.
    pub fn keep_out(file: &'a File) -> Self {
        for pause in 0..PAUSES {
            match Lease::take(file) {
                Ok(lease) => return Self::KeptOut(lease),
                Err(error) if error.kind() != std::io::ErrorKind::WouldBlock => return Self::Unknown,
                Err(_) => thread::sleep(FIRST_PAUSE * (1 << pause)),
            }
        }
        Self::Present
    }

    pub fn is_one_waiting(&self) -> bool {
        matches!(self, Self::KeptOut(lease) if lease.is_contested())
    }
}

#[cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "none is ever taken"))]
pub(super) struct Lease<'a>(&'a File);

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        self.release();
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::{fs::File, io, os::fd::AsRawFd};

    use libc::c_int;

    use super::Lease;

    /// The `libc` crate lacks it.
    const F_SETSIG: c_int = 10;
    /// NFS, CIFS and SMB2 refuse a lease that their server has not granted, as if there were a writer.
    const REMOTE: [u32; 3] = [0x6969, 0xff53_4d42, 0xfe53_4d42];

    impl<'a> Lease<'a> {
        pub(super) fn take(file: &'a File) -> io::Result<Self> {
            if REMOTE.contains(&(rustix::fs::fstatfs(file)?.f_type as u32)) {
                return Err(io::ErrorKind::Unsupported.into());
            }
            // A waiting writer is announced by a signal. The usual one ends the process, and this one is ignored.
            control(file, F_SETSIG, libc::SIGURG)?;
            control(file, libc::F_SETLEASE, libc::F_RDLCK).map(|_| Self(file))
        }

        pub(super) fn is_contested(&self) -> bool {
            control(self.0, libc::F_GETLEASE, 0).is_ok_and(|kind| kind != libc::F_RDLCK)
        }

        pub(super) fn release(&self) {
            let _ = control(self.0, libc::F_SETLEASE, libc::F_UNLCK);
        }
    }

    #[allow(unsafe_code, reason = "leases have no safe wrapper")]
    fn control(file: &File, command: c_int, argument: c_int) -> io::Result<c_int> {
        // SAFETY: the descriptor is open, and these commands take a number and touch no memory.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, argument) } {
            -1 => Err(io::Error::last_os_error()),
            answer => Ok(answer),
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl<'a> Lease<'a> {
    fn take(_file: &'a File) -> std::io::Result<Self> {
        Err(std::io::ErrorKind::Unsupported.into())
    }

    fn is_contested(&self) -> bool {
        false
    }
}
