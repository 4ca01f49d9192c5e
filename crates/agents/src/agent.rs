//! Finding agents, and the command that starts one.

use std::path::{Path, PathBuf};

use longarm_machine::{environment, process::Launch};
use longarm_protocol::Result;

use crate::profile::{self, Profile, Stance};

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub profile: &'static Profile,
    /// `None` when its adapter is ours to install.
    program: Option<PathBuf>,
    args: Vec<String>,
}

impl Agent {
    /// The known agents that are on the `PATH`.
    pub fn discover() -> Vec<Self> {
        profile::KNOWN.iter().filter_map(Self::find).collect()
    }

    fn find(profile: &'static Profile) -> Option<Self> {
        let own = which::which(profile.name).ok();
        let program = match &profile.adapter {
            // The pinned adapter comes first, since other versions have other modes.
            Some(_) if own.is_some() => None,
            Some(adapter) => Some(which::which(adapter.program).ok()?),
            None => Some(own?),
        };
        let args = profile.args.iter().map(|&arg| arg.to_owned()).collect();
        Some(Self { name: profile.name.to_owned(), profile, program, args })
    }

    /// An agent that the owner added. It gets a known agent's profile if its name or its command is that agent's.
    pub fn custom(name: &str, program: &str, args: &[String]) -> Self {
        let words = || std::iter::once(program).chain(args.iter().map(String::as_str));
        let runs = |wanted: &str| {
            words()
                .filter_map(|word| Path::new(word).file_stem()?.to_str()?.split('@').next())
                .any(|stem| stem == wanted)
        };
        let profile = profile::KNOWN.iter().find(|known| {
            known.name == name || runs(known.adapter.as_ref().map_or(known.name, |adapter| adapter.program))
        });
        Self {
            name: name.to_owned(),
            profile: profile.unwrap_or(&profile::GENERIC),
            program: Some(program.into()),
            args: args.to_vec(),
        }
    }

    /// What to run for work in `cwd`. A missing adapter is first installed under `adapters`, with word to `progress`.
    pub async fn launch(
        &self,
        cwd: &Path,
        stance: Stance,
        adapters: &Path,
        progress: impl FnMut(String),
    ) -> Result<Launch> {
        let program = match (&self.program, &self.profile.adapter) {
            (None, Some(adapter)) => adapter.install(adapters, progress).await?,
            (program, _) => program.clone().unwrap_or_default(),
        };
        let mut launch = Launch::new(program, environment::inherited(), cwd).args(&self.args);
        for (name, value) in self.profile.setup(stance).env {
            launch = launch.env(name, value);
        }
        if let Some(variable) = self.profile.password_variable {
            launch = launch.env(variable, format!("{:032x}", rand::random::<u128>()));
        }
        // Nobody is at this computer to see a sign-in page.
        Ok(launch.env("NO_BROWSER", "1"))
    }
}
