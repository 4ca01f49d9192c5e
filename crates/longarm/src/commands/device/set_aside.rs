//! `longarm device set-aside`.

use std::path::PathBuf;

use anyhow::Context;
use chrono::{DateTime, SecondsFormat, Utc};
use longarm_device::Home;
use longarm_machine::{protected::end_of, sandbox::SetAside as File};

use crate::printing::printable;

#[derive(clap::Subcommand)]
pub enum SetAside {
    /// Show the files that sandboxed work wrote and nobody approved
    List,
    /// Print the latest one for a path
    Show { path: PathBuf },
    /// Put the latest one for a path in its place
    Restore { path: PathBuf },
}

impl SetAside {
    pub fn run(self, home: &Home) -> anyhow::Result<()> {
        let all = File::all(home.path());
        match self {
            Self::List if all.is_empty() => say!("Nothing is set aside."),
            Self::List => all.iter().for_each(|file| {
                let time = DateTime::<Utc>::from(file.time()).to_rfc3339_opts(SecondsFormat::Secs, true);
                say!("{time}  {}", printable(&file.path().display().to_string()));
            }),
            Self::Show { path } => {
                latest(all, path)?.text().lines().for_each(|line| say!("{}", printable(line)))
            }
            Self::Restore { path } => {
                let file = latest(all, path)?;
                let place = printable(&file.path().display().to_string());
                file.put_back().with_context(|| format!("cannot write {place}"))?;
                say!("Put {place} back.");
            }
        }
        Ok(())
    }
}

fn latest(all: Vec<File>, path: PathBuf) -> anyhow::Result<File> {
    let path = std::path::absolute(path)?;
    // The file itself may be a link.
    let place = end_of(&path.with_file_name("")).join(path.file_name().unwrap_or_default());
    all.into_iter().rfind(|file| file.path() == place).with_context(|| {
        format!("nothing is set aside for {}; `longarm device set-aside list` shows what is", path.display())
    })
}
