//! The parent's side: starting a child, waiting for it and making sense of how it ended.

use std::{
    fs::File,
    io::{self, Read},
    process::{Command, Output, Stdio},
    sync::mpsc,
    thread,
};

use serde::de::DeserializeOwned;

use super::{FLAG, Job, LARGEST_ANSWER, LONGEST_RUN, Order, slots::Slot};
use crate::failure::Failure;

/// `T` is what the job answers with. The file's position is neither used nor moved.
pub(crate) fn run<T: DeserializeOwned>(job: Job, file: &File) -> Result<T, Failure> {
    Failure::unless_small_enough(file.metadata()?.len())?;
    let _slot = Slot::wait().ok_or(Failure::Busy)?;
    let mut child = command(job)?.stdin(file.try_clone()?).spawn()?;
    let mut output = child.stdout.take().expect("it is piped").take(LARGEST_ANSWER as u64 + 1);

    let (sender, receiver) = mpsc::channel();
    let answer = thread::Builder::new()
        .spawn(move || {
            let mut answer = Vec::new();
            _ = sender.send(output.read_to_end(&mut answer).map(|_| answer));
        })
        .map(|_| receiver.recv_timeout(LONGEST_RUN));
    // A child that has closed its output is already ending, and keeps its own status.
    _ = child.kill();
    let end = child.wait_with_output()?;

    let answer = answer?.map_err(|_| Failure::OutOfTime)??;
    if answer.len() > LARGEST_ANSWER {
        return Err(Failure::TooMuchText);
    }
    postcard::from_bytes(&answer).unwrap_or_else(|_| Err(cause_of(&end)))
}

fn command(job: Job) -> io::Result<Command> {
    // On Linux, a name that still works after an upgrade has replaced the file.
    let ourselves =
        if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let order = serde_json::to_string(&Order { parent: std::process::id(), job })?;
    let mut command = Command::new(ourselves);
    command.args([FLAG, &order]).env_clear().stdout(Stdio::piped()).stderr(Stdio::piped());
    #[cfg(windows)]
    {
        const BELOW_NORMAL_PRIORITY_CLASS: u32 = 0x4000;
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(
            &mut command,
            BELOW_NORMAL_PRIORITY_CLASS | CREATE_NO_WINDOW,
        );
    }
    Ok(command)
}

/// Why a child ended without an answer. Rust's runtime aborts, and says why only in words.
fn cause_of(end: &Output) -> Failure {
    let last_words = String::from_utf8_lossy(&end.stderr);
    if last_words.contains("memory allocation of") {
        Failure::OutOfMemory
    } else if last_words.contains("stack overflow") {
        Failure::Crashed("it is nested too deeply".into())
    } else {
        Failure::Crashed(end.status.to_string())
    }
}
