//! Finding agents, and the command that starts one.

use std::{
    ffi::OsStr,
    fs, io,
    path::{Path, PathBuf},
};

use longarm_machine::{
    environment::{Environment, find_program},
    process::Launch,
    protected,
};
use longarm_protocol::{Code, Result};
use serde_json::Value;

use crate::{
    codex_relay,
    profile::{self, Profile, Setup, Stance},
};

#[derive(Clone, Debug)]
pub struct Agent {
    pub name: String,
    pub profile: &'static Profile,
    /// `None` when its adapter is ours to install.
    pub(crate) program: Option<PathBuf>,
    pub(crate) args: Vec<String>,
}

impl Agent {
    /// The known agents that are on the `PATH`.
    pub fn discover() -> Vec<Self> {
        profile::KNOWN.iter().filter_map(Self::find).collect()
    }

    fn find(profile: &'static Profile) -> Option<Self> {
        let own = find_program(profile.name);
        let program = match &profile.adapter {
            // The pinned adapter comes first, since other versions have other modes.
            Some(_) if own.is_some() => None,
            Some(adapter) => Some(find_program(adapter.program)?),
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

    /// What to run for work in `cwd`. Adapters and settings go in the folder `support`, and
    /// `progress` hears of an install.
    pub async fn launch(
        &self,
        env: Environment,
        cwd: &Path,
        stance: Stance,
        support: &Path,
        progress: impl FnMut(String),
    ) -> Result<Launch> {
        let program = match (&self.program, &self.profile.adapter) {
            (None, Some(adapter)) => adapter.install(support, progress).await?,
            (program, _) => program.clone().unwrap_or_default(),
        };
        let mut launch = Launch::new(program, env, cwd).args(&self.args);
        let setups = self.profile.setups(stance);
        for setup in &setups {
            launch = apply(setup, launch, support)?;
        }
        if self.profile.locks.is_some() && stance != Stance::Sandboxed {
            launch = codex_relay::insert(launch, setups.iter().find_map(|setup| setup.relay)).map_err(
                |error| {
                    Code::AgentUnavailable
                        .because(format!("Longarm cannot find its own program: {error}. Restart it."))
                },
            )?;
        }
        if !stance.is_unasked() {
            launch = protected::distrust_bare_repositories(launch);
        }
        if let Some(variable) = self.profile.password_variable {
            launch = launch.env(variable, format!("{:032x}", rand::random::<u128>()));
        }
        // Nobody is at this computer to see a sign-in page.
        Ok(launch.env("NO_BROWSER", "1"))
    }
}

fn apply(setup: &Setup, mut launch: Launch, support: &Path) -> Result<Launch> {
    for (name, value) in setup.env {
        launch = launch.env(name, value);
    }
    if let Some((name, ours)) = setup.config {
        let owners =
            launch.env.get(OsStr::new(name)).and_then(|text| serde_json::from_str(text.to_str()?).ok());
        let mut config: Value = owners.unwrap_or_default();
        json_patch::merge(&mut config, &serde_json::from_str(ours).expect("a profile holds valid JSON"));
        launch = launch.env(name, config.to_string());
    }
    if let Some(file) = &setup.file {
        let path = support.join(file.name);
        put(&path, file.content).map_err(|error| {
            Code::AgentUnavailable
                .because(format!("Cannot write {}: {error}. Mend that on the device.", path.display()))
        })?;
        launch = launch.args([file.flag]).args([path]);
    }
    Ok(launch)
}

/// Replaces the file in one step, since another agent may be reading it.
fn put(path: &Path, content: &str) -> io::Result<()> {
    let staging = path.with_added_extension(rand::random::<u64>().to_string());
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(&staging, content)?;
    fs::rename(staging, path)
}
