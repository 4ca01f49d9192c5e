//! A tree on Windows is a job object, which the system empties when its last handle closes.
#![expect(unsafe_code, reason = "job objects have no safe interface")]

use std::{
    fs::File,
    io,
    os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle},
    process::ExitStatus,
    ptr,
};

use tokio::process::{Child, Command};
use windows_sys::Win32::{
    Foundation::{HANDLE, NTSTATUS},
    System::{
        JobObjects::{
            AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
            JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation, SetInformationJobObject,
            TerminateJobObject,
        },
        Threading::{CREATE_NO_WINDOW, CREATE_SUSPENDED},
    },
};

use super::{Launch, Reader, Writer};

#[link(name = "ntdll")]
unsafe extern "system" {
    // The standard library does not hand out the first thread, which `ResumeThread` would need.
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

pub(crate) type Stream = OwnedHandle;

pub(crate) fn reader(end: io::PipeReader) -> io::Result<Reader> {
    Ok(Box::new(tokio::fs::File::from_std(File::from(OwnedHandle::from(end)))))
}

pub(crate) fn writer(end: io::PipeWriter) -> io::Result<Writer> {
    Ok(Box::new(tokio::fs::File::from_std(File::from(OwnedHandle::from(end)))))
}

pub(super) struct Tree {
    job: OwnedHandle,
    child: Child,
}

impl Tree {
    pub async fn spawn(launch: &Launch, [stdin, stdout, stderr]: [Stream; 3]) -> io::Result<Self> {
        // Windows itself finds only `.exe` files, and npm installs its programs as `.cmd`.
        let path =
            launch.env.iter().find(|(name, _)| name.eq_ignore_ascii_case("PATH")).map(|(_, path)| path);
        let program = which::which_in(&launch.program, path, &launch.cwd)
            .map_err(|error| io::Error::new(io::ErrorKind::NotFound, error))?;
        let job = new_job()?;
        // Suspended, it cannot start anything before it is in the job.
        let child = Command::new(program)
            .args(&launch.args)
            .env_clear()
            .envs(&launch.env)
            .current_dir(&launch.cwd)
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .creation_flags(CREATE_NO_WINDOW | CREATE_SUSPENDED)
            .kill_on_drop(true)
            .spawn()?;
        let process = child.raw_handle().ok_or(io::ErrorKind::NotFound)?;
        // SAFETY: both handles are open.
        checked(unsafe { AssignProcessToJobObject(job.as_raw_handle(), process) })?;
        // SAFETY: the handle is open.
        match unsafe { NtResumeProcess(process) } {
            0.. => Ok(Self { job, child }),
            status => Err(io::Error::other(format!("Windows would not resume it ({status:#x})"))),
        }
    }

    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait().await;
        self.kill();
        status
    }

    /// Windows has no gentler way to end a process that has no window.
    pub fn ask_to_end(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.job.as_raw_handle(), 1) };
    }
}

fn new_job() -> io::Result<OwnedHandle> {
    // SAFETY: both arguments may be null.
    let job = unsafe { CreateJobObjectW(ptr::null(), ptr::null()) };
    checked((!job.is_null()).into())?;
    // SAFETY: the handle is new, and ours alone.
    let job = unsafe { OwnedHandle::from_raw_handle(job) };
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    // SAFETY: the pointer and the size describe the structure that this class of information takes.
    checked(unsafe {
        SetInformationJobObject(
            job.as_raw_handle(),
            JobObjectExtendedLimitInformation,
            (&raw const limits).cast(),
            size_of_val(&limits) as u32,
        )
    })?;
    Ok(job)
}

fn checked(succeeded: i32) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
