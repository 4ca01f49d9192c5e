//! `longarm device allow`.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use longarm_device::{Grants, Home, config::Config};
use longarm_machine::protected;
use longarm_protocol::Access;

#[derive(clap::Args)]
pub struct Allow {
    folder: PathBuf,
    /// read: no changes; ask: you approve what leaves the sandbox; full: anything [default: ask]
    #[arg(long, value_name = "LEVEL")]
    access: Option<Access>,
    /// A host that its sandboxes may reach unasked, or *.DOMAIN
    #[arg(long = "host", value_name = "HOST[:PORT]", value_parser = host)]
    hosts: Vec<String>,
    /// A port of this computer's localhost that they may reach unasked, such as a database's
    #[arg(long = "port", value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    ports: Vec<u16>,
    /// A file or folder that they may read
    #[arg(long, value_name = "PATH")]
    readable: Vec<PathBuf>,
    /// A variable of the daemon's that they get, such as a registry's token
    #[arg(long = "env", value_name = "NAME", value_parser = variable)]
    variables: Vec<String>,
    /// First take back the hosts, ports, paths and variables that it was given before
    #[arg(long)]
    reset: bool,
}

impl Allow {
    pub fn run(self, home: &Home) -> anyhow::Result<()> {
        let more = Grants {
            hosts: self.hosts.into_iter().collect(),
            ports: self.ports.into_iter().collect(),
            readable: self.readable.iter().map(|path| readable(home, path)).collect::<Result<_, _>>()?,
            variables: self.variables.into_iter().collect(),
        };
        let (path, access, grants) = Config::edit(home, |config| {
            let (path, access) = config.allow(home, &self.folder, self.access)?;
            let mut grants = config.grants.remove(&path).filter(|_| !self.reset).unwrap_or_default();
            grants.add(more);
            config.grants.extend((grants != Grants::default()).then(|| (path.clone(), grants.clone())));
            Ok((path, access, grants))
        })?;
        say!("Allowed {} at the level {access}. {}", path.display(), super::when_it_holds(home)?);
        in_words(&grants).for_each(|line| say!("  {line}"));
        if !grants.variables.is_empty() {
            say!("Set each variable where the daemon runs.");
        }
        Ok(())
    }
}

/// As the options that give them.
pub fn in_words(grants: &Grants) -> impl Iterator<Item = String> {
    (grants.hosts.iter().map(|host| format!("--host {host}")))
        .chain(grants.ports.iter().map(|port| format!("--port {port}")))
        .chain(grants.readable.iter().map(|path| format!("--readable {}", path.display())))
        .chain(grants.variables.iter().map(|name| format!("--env {name}")))
}

pub fn host(text: &str) -> anyhow::Result<String> {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || ".-_:[]".contains(letter);
    let name = text.strip_prefix("*.").unwrap_or(text);
    ensure!(!name.is_empty() && name.chars().all(is_plain), "give a host such as api.example.com, not a URL");
    Ok(text.to_ascii_lowercase())
}

pub fn variable(text: &str) -> anyhow::Result<String> {
    ensure!(
        !text.is_empty() && !text.contains('='),
        "give a name alone, and set its value where the daemon runs"
    );
    Ok(text.into())
}

fn readable(home: &Home, path: &Path) -> anyhow::Result<PathBuf> {
    let real = longarm_machine::folder::real_path(path)
        .with_context(|| format!("cannot show {}; create it, or mend the path", path.display()))?;
    ensure!(
        !protected::home().is_some_and(|users| users.starts_with(&real)) && !real.starts_with(home.path()),
        "{} holds your whole home folder or Longarm's state; name the folder that is needed",
        path.display()
    );
    let named = std::path::absolute(path)?;
    Ok(if named.iter().any(|name| name == "..") { real } else { named })
}
