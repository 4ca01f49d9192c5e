//! Reads the command line, the environment, and the files that hold secrets.

use std::{env, fs};

use anyhow::{Context, anyhow, ensure};
use clap::error::{ContextKind, ErrorKind};

/// Each may be given as NAME_FILE, which is how container engines hand over secrets.
const SECRETS: [&str; 2] = ["LONGARM_DATABASE_URL", "LONGARM_NATS_URL"];

/// Must be called before any thread is started.
pub fn read<T: clap::Parser>() -> anyhow::Result<T> {
    for name in SECRETS {
        let Some(path) = env::var_os(format!("{name}_FILE")).filter(|path| !path.is_empty()) else {
            continue;
        };
        ensure!(env::var_os(name).is_none(), "both {name} and {name}_FILE are set; keep one");
        let text = fs::read_to_string(&path)
            .with_context(|| format!("cannot read {name}_FILE, {}", path.display()))?;
        let value = text.trim_start_matches('\u{feff}').trim();
        ensure!(!value.is_empty() && !value.contains('\0'), "{name}_FILE must hold a URL, as UTF-8 text");
        #[expect(unsafe_code, reason = "clap reads these settings from the environment")]
        // SAFETY: there is no other thread yet.
        unsafe {
            env::set_var(name, value);
        }
    }
    T::try_parse().map_err(|error| match error.kind() {
        ErrorKind::InvalidValue | ErrorKind::ValueValidation => in_one_line(&error),
        _ => error.exit(),
    })
}

/// clap names the flag even when the value came from its variable, which is where an operator has to look.
fn in_one_line(error: &clap::Error) -> anyhow::Error {
    let rendered = error.to_string();
    let complaint: Vec<_> = rendered.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
    let complaint = complaint.join(" ");
    let complaint = complaint.trim_start_matches("error: ");

    let argument = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    let flag = argument.split(' ').next().unwrap_or_default().trim_start_matches('-');
    let variable = format!("LONGARM_{}", flag.replace('-', "_").to_uppercase());
    match env::var_os(&variable) {
        Some(_) => anyhow!("{complaint} (check {variable})"),
        None => anyhow!("{complaint}"),
    }
}
