//! Printing that never panics. A reader may leave early, as `head` does, and a daemon outlives its terminal.

use std::{
    fmt::Arguments,
    io::{self, Write},
    sync::OnceLock,
};

static FAILURE: OnceLock<io::Error> = OnceLock::new();

/// A line on standard output.
macro_rules! say {
    ($($format:tt)*) => { $crate::printing::write(format_args!("{}\n", format_args!($($format)*))) };
}

/// A line on standard error.
macro_rules! remark {
    ($($format:tt)*) => { $crate::printing::write_remark(format_args!($($format)*)) };
}

pub fn write(text: Arguments) {
    let mut stdout = io::stdout().lock();
    if let Err(error) = stdout.write_fmt(text).and_then(|()| stdout.flush()) {
        let _ = FAILURE.set(error);
    }
}

pub fn write_remark(line: Arguments) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn has_failed() -> bool {
    FAILURE.get().is_some()
}

/// Fails if output was lost that somebody wanted, as on a full disk.
pub fn check() -> anyhow::Result<()> {
    match FAILURE.get().filter(|error| error.kind() != io::ErrorKind::BrokenPipe) {
        Some(error) => anyhow::bail!("cannot write the output: {error}"),
        None => Ok(()),
    }
}

/// A caller wrote the text, and must not steer the terminal with it.
pub fn printable(text: &str) -> String {
    text.chars().map(|it| if it.is_control() { it.escape_debug().to_string() } else { it.into() }).collect()
}
