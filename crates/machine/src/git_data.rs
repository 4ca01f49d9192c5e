//! Git's files as plain data. Nothing here obeys a setting that it reads.

#[cfg(target_os = "linux")]
pub(crate) mod harmless;
#[cfg(target_os = "linux")]
pub(crate) mod screen;
mod settings;

use std::{
    io::{self, Write},
    path::Path,
    process::{Command, Stdio},
};

#[cfg(target_os = "linux")]
pub(crate) use settings::{Setting, parse_settings, write_settings};
pub(crate) use settings::{Settings, Use};

use crate::environment;

/// Runs one of git's commands that start no other program, without the user's config. `None` if it fails. This blocks.
pub(crate) fn plumbing(
    folder: &Path,
    args: &[impl AsRef<std::ffi::OsStr>],
    input: &[u8],
) -> io::Result<Option<Vec<u8>>> {
    let mut git = Command::new(environment::find_program("git").ok_or(io::ErrorKind::NotFound)?)
        .args(args)
        .current_dir(folder)
        .env_clear()
        .envs(environment::without_secrets())
        .envs([("GIT_DIR", "."), ("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null")])
        .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "none"), ("GIT_NO_REPLACE_OBJECTS", "1")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let stdin = git.stdin.take();
    let output = std::thread::scope(|scope| {
        // A command that stops reading fails by itself.
        scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
        git.wait_with_output()
    })?;
    Ok(output.status.success().then_some(output.stdout))
}
