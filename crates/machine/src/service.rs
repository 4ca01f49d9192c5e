//! Running the daemon in the background as its user, who has the agents' logins.

mod launchd;
mod logon_task;
mod systemd;

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::PathBuf,
    process::{Command, Stdio},
};

use crate::environment;

/// Variables that describe one login or terminal, and are wrong by the next.
const OF_THIS_LOGIN: &str = "
    DISPLAY WAYLAND_DISPLAY DBUS_SESSION_BUS_ADDRESS SSH_AUTH_SOCK TMPDIR TEMP TMP
    XDG_RUNTIME_DIR XDG_SESSION_* XDG_SEAT* XDG_VTNR XDG_ACTIVATION_TOKEN";

/// A program to start at login and keep running, until it exits with success.
pub struct Service {
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// Longarm's state folder, which takes the log where the system keeps none.
    pub state: PathBuf,
}

/// A file that defines the service.
pub struct Definition {
    pub path: PathBuf,
    pub content: Vec<u8>,
}

#[derive(Clone, Copy)]
pub enum Manager {
    Systemd,
    Launchd,
    TaskScheduler,
}

/// What a person should know after an install.
pub struct Installed {
    pub definition: PathBuf,
    /// The command that follows the log.
    pub follow_log: String,
    pub warning: Option<String>,
}

impl Service {
    /// This program, with the caller's paths and locale and none of their secrets. A service manager supplies
    /// almost no environment, and agents fail without `PATH`, `HOME` and `USER`.
    pub fn of_this_program(arguments: Vec<String>, state: PathBuf, also_record: &[&str]) -> io::Result<Self> {
        // The daemon sorts the search paths itself, and its sandboxes get them whole.
        let whole = environment::with_search_paths(environment::without_secrets_but(also_record), |_| true);
        let mut environment: BTreeMap<_, _> = whole
            .into_iter()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, _)| !environment::listed(OF_THIS_LOGIN, name))
            .collect();
        environment.insert("HOME".into(), home()?.display().to_string());
        environment.insert("LONGARM_HOME".into(), state.display().to_string());
        if cfg!(unix) && !environment.contains_key("USER") {
            environment.insert("USER".into(), run("id", &["-un"])?);
        }
        Ok(Self { program: std::env::current_exe()?, arguments, environment, state })
    }

    fn command_line(&self) -> impl Iterator<Item = String> {
        std::iter::once(self.program.display().to_string()).chain(self.arguments.iter().cloned())
    }

    fn log(&self) -> PathBuf {
        self.state.join("device.log")
    }
}

impl Manager {
    pub const NATIVE: Self = if cfg!(windows) {
        Self::TaskScheduler
    } else if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };

    pub fn definitions(self, service: &Service) -> io::Result<Vec<Definition>> {
        match self {
            Self::Systemd => Ok(vec![systemd::unit(service)?]),
            Self::Launchd => Ok(vec![launchd::agent(service)?]),
            Self::TaskScheduler => Ok(vec![logon_task::task(service), logon_task::launcher(service)]),
        }
    }

    pub fn is_installed(self, service: &Service) -> io::Result<bool> {
        Ok(self.definitions(service)?.iter().any(|definition| definition.path.exists()))
    }

    /// Starts the service now and at every login, in place of one installed earlier.
    pub fn install(self, service: &Service) -> io::Result<Installed> {
        match self {
            Self::Systemd => systemd::install(service),
            Self::Launchd => launchd::install(service),
            Self::TaskScheduler => logon_task::install(service),
        }
    }

    /// Stops and removes the service, and says whether there was one.
    pub fn uninstall(self, service: &Service) -> io::Result<bool> {
        if !self.is_installed(service)? {
            return Ok(false);
        }
        match self {
            Self::Systemd => systemd::remove()?,
            Self::Launchd => launchd::remove()?,
            Self::TaskScheduler => logon_task::remove()?,
        }
        let definitions = self.definitions(service)?;
        let mut left = definitions.iter().map(|definition| &definition.path).filter(|path| path.exists());
        left.try_for_each(fs::remove_file)?;
        Ok(true)
    }
}

impl Definition {
    fn write(self) -> io::Result<PathBuf> {
        let write = || {
            let folder = self.path.parent().unwrap_or(&self.path);
            fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&self.content)?;
            file.persist(&self.path).map_err(|error| error.error)
        };
        write()
            .map_err(|error| io::Error::other(format!("cannot write {}: {error}", self.path.display())))?;
        Ok(self.path)
    }
}

fn home() -> io::Result<PathBuf> {
    std::env::home_dir().ok_or_else(|| io::Error::other("this user has no home folder: set HOME"))
}

/// Runs a service manager's command and gives its output, or its complaint in one line.
fn run(program: &str, arguments: &[&str]) -> io::Result<String> {
    let failed = |why: &str| io::Error::other(format!("`{program} {}` failed: {why}", arguments.join(" ")));
    let found = environment::find_program(program).ok_or_else(|| failed("it is not installed"))?;
    let output = Command::new(found).args(arguments).stdin(Stdio::null()).output();
    let output = output.map_err(|error| failed(&error.to_string()))?;
    if !output.status.success() {
        return Err(failed(
            String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("it gave no reason"),
        ));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn xml_text(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
